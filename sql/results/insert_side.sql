INSERT INTO {table} BY NAME
SELECT $job AS job, $run_id AS run_id, $as_of AS as_of, $model_id AS model_id, *
FROM kinscore_rows
