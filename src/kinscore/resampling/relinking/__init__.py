"""The subgraph bootstrap's second phase: rebuild each relation among the copies."""
