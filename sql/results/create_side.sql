CREATE TABLE {table} (
    job VARCHAR,
    run_id VARCHAR,
    as_of TIMESTAMPTZ,
    model_id VARCHAR,
    {columns}
)
