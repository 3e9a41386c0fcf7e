-- edges.sql for nodes whose ids are consecutive integers, where a subtraction does the work of the joins.
SELECT
    src_row AS src,
    dst_row AS dst,
    edge.* EXCLUDE (src, dst, src_row, dst_row),
    CASE WHEN src_row IS NULL THEN edge.src::VARCHAR END AS unknown_src,
    CASE WHEN dst_row IS NULL THEN edge.dst::VARCHAR END AS unknown_dst
FROM (
    SELECT
        {src} AS src,
        {dst} AS dst,
        {carried},
        CASE WHEN {src_id} BETWEEN {first} AND {last} THEN ({src_id} - {first})::INTEGER END AS src_row,
        CASE WHEN {dst_id} BETWEEN {first} AND {last} THEN ({dst_id} - {first})::INTEGER END AS dst_row
    FROM {source}
) AS edge
