# `kinscore demo` generates the tables, and sets up the connection.
name: churn
nodes: {conn_id: warehouse, table: customer_months, id: customer_id, time: month}
edges: {conn_id: warehouse, table: calls, src: caller, dst: callee, weight: minutes, time: called_at, window: 90 days}
target: churned                     # whether the customer left in the month that starts at `time`
horizon: 1 month                    # so it is known one month later; the months not known yet get a score
features: [tenure, plan]
output: {conn_id: warehouse, table: ml.churn_scores, keep: [region]}
