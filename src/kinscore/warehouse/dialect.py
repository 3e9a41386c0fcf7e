"""How a database spells names, values and types. This is standard SQL, with DuckDB's types."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from kinscore.warehouse.layout import table_name
from kinscore.warehouse.names import literal, quote
from kinscore.warehouse.policy import Policy
from kinscore.warehouse.session import sql_types, statement


class Dialect:
    def quote(self, *parts: str) -> str:
        """Return a name that is spelt exactly, or the parts of a qualified one, as an identifier."""
        return quote(*parts)

    def fold(self, name: str) -> str:
        """Return the spelling of a name that is yet to be created."""
        return name

    def text(self, value: str) -> str:
        return literal(value)

    def parameter(self, values: list[Any], value: Any) -> str:
        """Add a value to a statement's, and return what stands for it."""
        values.append(value)
        return f"$p{len(values)}"

    def types(self, schema: pa.Schema) -> dict[str, str]:
        return sql_types(schema)

    def create_schema(self, namespace: Sequence[str]) -> list[str]:
        return [statement("results/create_schema", schema=self.quote(*namespace))] if namespace else []

    def create_table(self, namespace: Sequence[str], table: str, schema: pa.Schema) -> list[str]:
        columns = ",\n    ".join(f"{self.quote(self.fold(name))} {kind}" for name, kind in self.types(schema).items())
        return [statement("results/create_table", table=self.quote(*namespace, table), columns=columns)]

    def definitions(self, parts: Sequence[str], schemas: Mapping[str, pa.Schema], policy: Policy) -> list[str]:
        """Return the statements that create the tables of ``layouts`` and the views, given the scores' full name."""
        *namespace, scores = parts
        names = {name: self.fold(table_name(scores, name)) for name in schemas}
        statements = self.create_schema(namespace)
        for name, schema in schemas.items():
            statements += self.create_table(namespace, names[name], schema)
        clauses = {name: self.quote(*namespace, table) for name, table in names.items()}
        merged = policy.mode == "merge"
        views = {"latest": "merged_scores" if merged else "latest_scores"} if "scores" in schemas else {}
        if views and policy.segments and not merged:
            views["latest"] = "segment_scores"
            clauses |= self._segment_clauses(schemas["scores"], policy)
        for suffix, view in (views | {"metric_history": "metric_history"}).items():
            name = self.quote(*namespace, self.fold(f"{scores}_{suffix}"))
            statements.append(statement(f"views/{view}", view=name, name=self.text(scores), **clauses))
        return [each.strip() for each in statements]

    def _segment_clauses(self, scores: pa.Schema, policy: Policy) -> dict[str, str]:
        spelt = {name.lower(): self.quote(self.fold(name)) for name in scores.names}
        segment, key = ([spelt[name.lower()] for name in names] for names in (policy.segments, policy.key))
        same = "(latest.{0} = scores.{0} OR (latest.{0} IS NULL AND scores.{0} IS NULL))"
        return {
            "segment": ", ".join(segment),
            "same_segment": " AND ".join(map(same.format, segment)),
            "same_key": " AND ".join(f"later.{name} = scores.{name}" for name in key),
        }
