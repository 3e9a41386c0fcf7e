"""The type in which each format keeps a column, so that every value is exact."""

from typing import Literal, TypeAlias

import pyarrow as pa

from kinscore.errors import DataError, JobError
from kinscore.extension_types import bare
from kinscore.warehouse.session import scratch, sql_types

Format: TypeAlias = Literal["Parquet", "Delta", "Iceberg"]

_ALL = {
    pa.null(): pa.string(),
    pa.string_view(): pa.string(),
    pa.binary_view(): pa.binary(),
    pa.json_(): pa.string(),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
    pa.bool8(): pa.bool_(),
    # No format has a number with room for all 39 digits.
    **{pa.opaque(pa.binary(16), name, "DuckDB"): pa.string() for name in ("hugeint", "uhugeint")},
}
_SIGNED = {pa.uint8(): pa.int32(), pa.uint16(): pa.int32(), pa.uint32(): pa.int64(), pa.uint64(): pa.decimal128(20, 0)}
_DELTA = _ALL | _SIGNED | {pa.uuid(): pa.string()}
_CHANGED = {"Parquet": _ALL, "Delta": _DELTA, "Iceberg": _DELTA | {pa.int8(): pa.int32(), pa.int16(): pa.int32()}}
# The names of Arrow's types, up to any bracket.
_PLAIN = {
    *("bool", "int8", "int16", "int32", "int64", "float", "double", "decimal128", "date32"),
    *("string", "large_string", "binary", "large_binary"),
}
_PARQUET = _PLAIN | {"uint8", "uint16", "uint32", "uint64", "time64", "extension<arrow.uuid>"}


def stored_schema(form: Format, schema: pa.Schema) -> pa.Schema:
    """Return the schema of a new table, or name the column that the format cannot keep."""
    types = {field.name: _stored_type(form, field.type) for field in schema}
    for name in (name for name, kind in types.items() if kind is None):
        raise JobError(
            f'output: the column "{name}" is {sql_types(schema)[name]}, which {form} cannot keep exactly. '
            "Cast it in the source, for example to text."
        )
    return pa.schema(types)


def _stored_type(form: Format, kind: pa.DataType) -> pa.DataType | None:
    if pa.types.is_dictionary(kind):
        return _stored_type(form, kind.value_type)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("ns" if (form, kind.unit) == ("Parquet", "ns") else "us", kind.tz and "UTC")
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        inner = None if isinstance(kind.value_type, pa.BaseExtensionType) else _stored_type(form, kind.value_type)
        return None if inner is None else pa.list_(inner)
    kind = next((new for old, new in _CHANGED[form].items() if old == kind), kind)
    return (
        kind if str(kind).partition("(")[0].partition("[")[0] in (_PARQUET if form == "Parquet" else _PLAIN) else None
    )


def converted(name: str, values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Return a column in a table's type."""
    if values.type == kind:
        return values
    if isinstance(values.type, pa.UuidType | pa.OpaqueType):
        with scratch("output", values.nbytes) as session:
            session.register("kinscore_rows", pa.table({"id": values}))
            values = session.arrow("SELECT id::VARCHAR FROM kinscore_rows")[0]
    try:
        return bare(values).cast(kind)
    except pa.ArrowException as error:
        raise DataError(f'output: the column "{name}" does not fit the table: {error}') from None
