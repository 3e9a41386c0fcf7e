CREATE TABLE {table} (
    job VARCHAR,
    run_id VARCHAR,
    as_of TIMESTAMPTZ,
    model_id VARCHAR,
    variable VARCHAR,
    relation VARCHAR,
    hop INTEGER,
    statistic VARCHAR,
    value DOUBLE,
    expected DOUBLE,
    std_error DOUBLE,
    p_value DOUBLE,
    note VARCHAR,
    target VARCHAR
)
