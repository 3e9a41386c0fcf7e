-- Each part goes to the periods in which it counts.
SELECT row, {columns}
FROM (SELECT *, unnest(range(opens, closes))::INTEGER AS period FROM ({parts}))
JOIN node_rows USING (entity, period)
GROUP BY ALL
