-- Each category's count so far, which holds until that category is next seen.
SELECT entity, opens, lead(opens, 1, {periods}) OVER so_far AS closes, code, sum(tally) OVER so_far AS tally
FROM (SELECT entity, opens, code, sum(tally)::BIGINT AS tally FROM ({parts}) GROUP BY ALL)
WINDOW so_far AS (PARTITION BY entity, code ORDER BY opens ROWS UNBOUNDED PRECEDING)
