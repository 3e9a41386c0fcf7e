-- Whatever belonged only to the attempt that gave way.
DELETE FROM {table}
WHERE job = $job AND run_id = $run_id AND as_of = $as_of
    AND model_id NOT IN (SELECT model_id FROM {runs} WHERE job = $job AND run_id = $run_id AND as_of = $as_of)
