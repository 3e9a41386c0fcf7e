-- The rows from before the cut-off, with their owner's number. Those with no time are read only to be counted.
SELECT owner.row AS owner, related.* EXCLUDE (id)
FROM (SELECT {id} AS id, {moment} AS moment, {columns} FROM {source}) AS related
LEFT JOIN kinscore_ids AS owner ON related.id = owner.id
WHERE related.moment < {end} OR related.moment IS NULL
