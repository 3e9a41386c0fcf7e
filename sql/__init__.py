"""The statements that kinscore runs. Braces stand for quoted names and clauses; values are bound parameters."""
