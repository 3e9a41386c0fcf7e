-- With one row for each node, and each node's rows aggregated at once, there is nothing left to merge.
SELECT entity AS row, * EXCLUDE (entity, opens, closes) FROM ({parts})
