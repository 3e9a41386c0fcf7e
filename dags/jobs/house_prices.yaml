# Paths start at this file. `kinscore demo house_prices` generates the data.
name: house_prices
nodes: {path: ../../data/houses.parquet, id: parcel}
edges: {path: ../../data/adjoining.parquet, src: parcel, dst: neighbour}
target: price                       # NULL where the house has not sold: those rows get a score
transform: log                      # fitted on logs; the scores are medians, in the price's unit
features: [area, age, style]
output: {database: ../../warehouse.duckdb, table: valuations}
