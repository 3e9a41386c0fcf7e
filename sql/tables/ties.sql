-- The periods [opens, closes) in which a node is tied to a key. They do not overlap, so a repeated tie counts once.
CREATE TEMPORARY TABLE ties AS
SELECT * FROM (
    SELECT entity, owner, greatest(opens, lag(closes) OVER earlier) AS opens, closes
    FROM (
        SELECT bridge.owner AS entity, keys.row AS owner, min(opens) AS opens, closes
        FROM bridge JOIN keys ON bridge.via = keys.id
        GROUP BY bridge.owner, keys.row, closes
    )
    WINDOW earlier AS (PARTITION BY entity, owner ORDER BY closes)
)
WHERE opens < closes
