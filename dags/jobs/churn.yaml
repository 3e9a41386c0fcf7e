# Paths start at this file. `kinscore demo` generates the data.
name: churn
nodes: {path: ../../data/customers.parquet, id: customer_id}
edges: {path: ../../data/calls.parquet, src: caller, dst: callee}
target: churned                     # NULL where it is not known yet: those rows get a score
features: [tenure_months, support_tickets, plan]
output: {database: ../../warehouse.duckdb, table: churn_scores, keep: [plan]}
