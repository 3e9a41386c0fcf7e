-- An earlier attempt at the same run gives way, but one that published gives way only to another that does.
DELETE FROM {runs}
WHERE job = $job AND run_id = $run_id AND as_of = $as_of AND lower(output_table) = lower($output_table)
    AND (status <> 'published' OR $status = 'published')
