-- The ids of the nodes and of the edges together, in order. An id that only the edges have gets no row number.
SELECT id, max(row) AS row
FROM (
    SELECT id, row FROM kinscore_ids
    UNION ALL
    SELECT unnest([src_id, dst_id]), NULL
    FROM (SELECT {src_id} AS src_id, {dst_id} AS dst_id FROM {source})
    WHERE src_id IS NOT NULL AND dst_id IS NOT NULL
)
GROUP BY id
ORDER BY id
