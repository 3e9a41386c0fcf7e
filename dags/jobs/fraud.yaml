# Paths start at this file. `kinscore demo fraud` generates the data.
name: fraud
nodes: ../../data/accounts.parquet
relations:
  device: {through: ../../data/logins.parquet, node: account_id, via: device_id, ignore: [unknown]}
  address: {same: address_hash}
  nearby: {nearest: 8, longitude: lon, latitude: lat}
tables: {orders: {path: ../../data/orders.parquet, node: account_id, time: placed_at, features: [amount, channel]}}
target: confirmed_fraud
labels: positive_only               # the other accounts are not known to be honest, so they are ranked
features: [account_age]
score: {where: "status = 'open'"}
output: {database: ../../warehouse.duckdb, table: fraud_scores}
