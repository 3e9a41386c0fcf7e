-- The places of the rows whose key is not among the newer ones. NULL is a value, as it is for a segment.
SELECT kinscore_place
FROM kinscore_rows
ANTI JOIN (SELECT {casts} FROM kinscore_newer) AS newer ON {same}
ORDER BY kinscore_place
