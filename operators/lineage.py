"""What load and write tell OpenLineage. Only its provider's listener leads here, so the provider is installed."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from airflow.providers.openlineage.extractors import ExtractorManager, OperatorLineage
from airflow.sdk import BaseOperator
from openlineage.client.event_v2 import InputDataset, OutputDataset
from openlineage.client.facet_v2 import input_statistics_input_dataset as statistics_in
from openlineage.client.facet_v2 import output_statistics_output_dataset as statistics_out
from openlineage.client.facet_v2 import schema_dataset
from openlineage_sql import parse

from kinscore.job import Job, Source
from kinscore.loading.reads import Read
from kinscore.operators.addresses import address
from kinscore.stages import Run
from kinscore.stages.recording import scored_tables
from kinscore.warehouse.layout import layouts, table_name
from kinscore.warehouse.names import quote, split_table_name
from kinscore.warehouse.session import sql_types


def of_load(task: BaseOperator, run: Run | None, reads: Mapping[str, Read]) -> OperatorLineage[Any, Any]:
    return _with_the_users(task, [] if run is None else _inputs(run, reads), [])


def of_write(task: BaseOperator, run: Run | None, rows: int | None) -> OperatorLineage[Any, Any]:
    """``rows`` is None unless scores were published. The inputs are named again, so that they lead to the scores."""
    if run is None or rows is None:
        return _with_the_users(task, [], [])
    return _with_the_users(task, _inputs(run, {}), list(_outputs(run, rows)))


def _with_the_users(task: BaseOperator, inputs: list[Any], outputs: list[Any]) -> OperatorLineage[Any, Any]:
    """The provider reads a task's inlets and outlets only if the task names no datasets itself."""
    for datasets, own in (inputs, task.inlets), (outputs, task.outlets):
        known = {(each.namespace, each.name) for each in datasets}
        converted = filter(None, map(ExtractorManager.convert_to_ol_dataset, own))
        datasets += [each for each in converted if (each.namespace, each.name) not in known]
    return OperatorLineage(inputs=inputs, outputs=outputs)


def _inputs(run: Run, reads: Mapping[str, Read]) -> list[InputDataset]:
    found: dict[tuple[str, str], InputDataset] = {}
    for key, source in _recorded(run).sources().items():
        # A query's columns and rows are not those of its tables.
        read = None if source.sql else reads.get(key)
        for place in _places(source):
            if (at := address(place, None, run.connections)) and (read or at[1:] not in found):
                found[at.namespace, at.name] = InputDataset(at.namespace, at.name, **_input_facets(read))
    return list(found.values())


def _input_facets(read: Read | None) -> dict[str, Any]:
    if read is None:
        return {}
    counted = statistics_in.InputStatisticsInputDatasetFacet(rowCount=read.rows)
    return {"facets": _schema(read.types), "inputFacets": {"inputStatistics": counted}}


def _places(source: Source) -> Iterator[dict[str, Any]]:
    place = source.model_dump()
    if source.sql is None:
        yield place
        return
    for table in parse([source.sql], "generic").in_tables:
        # The parser takes a table function for a table.
        if not re.search(rf"\b{re.escape(table.name)}\s*\(", source.sql):
            yield place | {"table": quote(*filter(None, (table.database, table.schema, table.name)))}


def _outputs(run: Run, rows: int) -> Iterator[OutputDataset]:
    output, side = run.job.output, scored_tables(run)
    schemas = layouts(side.pop("scores").schema, {name: table.schema for name, table in side.items()})
    *schema, scores = split_table_name(output.table)
    for name, count in ({"scores": rows} | {name: table.num_rows for name, table in side.items()}).items():
        place = output.model_dump() | {"table": quote(*schema, table_name(scores, name))}
        if at := address(place, None, run.connections):
            counted = statistics_out.OutputStatisticsOutputDatasetFacet(rowCount=count)
            yield OutputDataset(
                at.namespace,
                at.name,
                facets=_schema(sql_types(schemas[name])),
                outputFacets={"outputStatistics": counted},
            )


def _recorded(run: Run) -> Job:
    """The job without the secrets that a template may have put into a path."""
    return Run.resume(str(run.folder)).job


def _schema(types: Mapping[str, str]) -> dict[str, Any]:
    fields = [schema_dataset.SchemaDatasetFacetFields(name, kind) for name, kind in types.items()]
    return {"schema": schema_dataset.SchemaDatasetFacet(fields)}
