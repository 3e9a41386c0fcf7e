-- Each segment's latest scores, so that one that is withheld keeps its earlier ones. An id that has moved counts once.
CREATE VIEW {view} AS
SELECT scores.*
FROM {scores} AS scores
JOIN (SELECT job, {segment}, max(as_of) AS as_of FROM {scores} GROUP BY job, {segment}) AS latest
    ON latest.job = scores.job AND latest.as_of = scores.as_of AND {same_segment}
WHERE NOT EXISTS (
    SELECT 1 FROM {scores} AS later WHERE later.job = scores.job AND later.as_of > scores.as_of AND {same_key}
)
