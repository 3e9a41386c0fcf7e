"""Why each row got its score: its own features, its links, and the labelled neighbours that weighed most."""

from kinscore.validation.reasons.table import reason_schema, reason_table

__all__ = ["reason_schema", "reason_table"]
