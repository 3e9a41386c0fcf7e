-- Ids become row numbers here, so that millions of text ids never reach Python. An unknown id is kept as text.
SELECT
    src_node.row AS src,
    dst_node.row AS dst,
    edge.* EXCLUDE (src, dst, src_id, dst_id),
    CASE WHEN src_node.row IS NULL THEN edge.src::VARCHAR END AS unknown_src,
    CASE WHEN dst_node.row IS NULL THEN edge.dst::VARCHAR END AS unknown_dst
FROM (
    SELECT {src} AS src, {dst} AS dst, {src_id} AS src_id, {dst_id} AS dst_id, {carried}
    FROM {source}
) AS edge
LEFT JOIN kinscore_ids AS src_node ON edge.src_id = src_node.id
LEFT JOIN kinscore_ids AS dst_node ON edge.dst_id = dst_node.id
