CREATE TABLE {table} (
    job VARCHAR,
    run_id VARCHAR,
    as_of TIMESTAMPTZ,
    model_id VARCHAR,
    kind VARCHAR,
    status VARCHAR,
    model VARCHAR,
    gate VARCHAR,
    reasons VARCHAR[],
    output_table VARCHAR,
    resolved_job JSON,
    counts JSON,
    timings JSON,
    versions JSON,
    recorded_at TIMESTAMPTZ,
    format_version INTEGER
)
