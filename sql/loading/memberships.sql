-- One table of a chain. What it starts from becomes a row number, or stays as text where it is unknown.
SELECT
    known.row,
    hop.value,
    hop.moment,
    CASE WHEN known.row IS NULL THEN hop.start::VARCHAR END AS unknown
FROM (SELECT {start} AS start, {start_id} AS start_id, {value} AS value, {moment} AS moment FROM {source}) AS hop
LEFT JOIN kinscore_ids AS known ON hop.start_id = known.id
