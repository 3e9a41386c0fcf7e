-- Sorted by id, and by period in a panel, so that no result depends on the order of the source's rows.
SELECT * FROM (SELECT {columns} FROM {source}) ORDER BY {order}
