-- A model that a remaining attempt has recorded is not recorded twice.
INSERT INTO {table} BY NAME
SELECT $job AS job, $run_id AS run_id, $as_of AS as_of, $model_id AS model_id, *
FROM kinscore_rows
WHERE NOT EXISTS (FROM {table} WHERE job = $job AND run_id = $run_id AND as_of = $as_of AND model_id = $model_id)
