-- Where no part ever stops counting, one pass through each node's history serves all its periods.
SELECT row, {columns}
FROM (FROM ({parts}) UNION ALL BY NAME SELECT row, entity, period AS opens FROM node_rows)
WINDOW so_far AS (PARTITION BY entity ORDER BY opens, row NULLS FIRST ROWS UNBOUNDED PRECEDING)
QUALIFY row IS NOT NULL
