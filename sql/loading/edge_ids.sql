-- The ids of a graph that has no table of nodes.
SELECT DISTINCT unnest([src_id, dst_id]) AS id
FROM (SELECT {src_id} AS src_id, {dst_id} AS dst_id FROM {source})
WHERE src_id IS NOT NULL AND dst_id IS NOT NULL
