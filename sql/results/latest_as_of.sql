SELECT max(as_of) AS as_of
FROM {runs}
WHERE job = $job AND status = 'published' AND lower(output_table) = lower($output_table)
