SELECT column_name AS name, data_type AS type, NOT is_nullable AND column_default IS NULL AS required
FROM duckdb_columns()
WHERE database_name = $catalog AND schema_name = $schema AND table_name = $name
ORDER BY column_index
