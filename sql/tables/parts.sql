-- Partial aggregates of the rows that have one owner and count in the same periods, [opens, closes).
SELECT owner AS entity, opens, closes, {columns} FROM related WHERE {condition} GROUP BY ALL
