CREATE TABLE {table} (
    job VARCHAR,
    run_id VARCHAR,
    as_of TIMESTAMPTZ,
    model_id VARCHAR,
    model VARCHAR,
    metric VARCHAR,
    label VARCHAR,
    baseline VARCHAR,
    value DOUBLE,
    lower DOUBLE,
    upper DOUBLE,
    note VARCHAR,
    target VARCHAR
)
