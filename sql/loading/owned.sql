-- Some columns of a related table as they are, beside the row number of the node that each row belongs to.
SELECT known.row AS kinscore_row, related.* EXCLUDE (kinscore_id)
FROM (SELECT {id} AS kinscore_id, {moment} AS kinscore_moment, {columns} FROM {source}) AS related
LEFT JOIN kinscore_ids AS known ON related.kinscore_id = known.id
