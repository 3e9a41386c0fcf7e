SELECT database_name AS catalog, schema_name AS schema, table_name AS name, false AS is_view
FROM duckdb_tables()
UNION ALL
SELECT database_name, schema_name, view_name, true
FROM duckdb_views()
WHERE NOT internal
