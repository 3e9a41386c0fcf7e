INSERT INTO {runs} BY NAME
SELECT
    $job AS job,
    $run_id AS run_id,
    $as_of AS as_of,
    $model_id AS model_id,
    $kind AS kind,
    $status AS status,
    $model AS model,
    $gate AS gate,
    $reasons AS reasons,
    $output_table AS output_table,
    $resolved_job AS resolved_job,
    $counts AS counts,
    $timings AS timings,
    $versions AS versions,
    $now AS recorded_at,
    $format_version AS format_version
