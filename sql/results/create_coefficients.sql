CREATE TABLE {table} (
    job VARCHAR,
    run_id VARCHAR,
    as_of TIMESTAMPTZ,
    model_id VARCHAR,
    term VARCHAR,
    label VARCHAR,
    relation VARCHAR,
    estimate DOUBLE,
    std_error DOUBLE,
    lower DOUBLE,
    upper DOUBLE,
    method VARCHAR,
    classical_std_error DOUBLE,
    note VARCHAR,
    target VARCHAR
)
