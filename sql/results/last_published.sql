-- A backfill is compared with its own past, not with later runs.
SELECT counts
FROM {runs}
WHERE job = $job AND status = 'published' AND as_of <= $as_of AND lower(output_table) = lower($output_table)
ORDER BY as_of DESC, recorded_at DESC
LIMIT 1
