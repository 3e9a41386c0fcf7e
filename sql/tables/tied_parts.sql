-- Joined only once they are aggregated, so that a key with many nodes and many rows costs their sum.
SELECT
    ties.entity,
    greatest(ties.opens, parts.opens) AS opens,
    least(ties.closes, parts.closes) AS closes,
    parts.* EXCLUDE (entity, opens, closes)
FROM ({parts}) AS parts
JOIN ties ON parts.entity = ties.owner
WHERE greatest(ties.opens, parts.opens) < least(ties.closes, parts.closes)
