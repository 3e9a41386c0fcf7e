SELECT database_name AS name, path, database_name = current_database() AS is_current, current_schema() AS schema
FROM duckdb_databases()
WHERE NOT internal
