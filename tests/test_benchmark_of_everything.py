"""The benchmark of everything lacks nothing that kinscore offers, and finds the gaps that are put in its results."""

import os
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import get_args
from unittest.mock import patch

import pytest

import kinscore
from benchmarks.everything import gaps
from benchmarks.everything.design import DESIGNS, INTERFACES, Cell
from benchmarks.everything.places import OUTPUTS, SOURCES, Places
from benchmarks.everything.shapes import SHAPES
from benchmarks.everything.subjects import SUBJECTS
from kinscore import diagnostics, warehouse
from kinscore.job import parse_job
from kinscore.job.models import MODELS, BaggingSpec
from kinscore.loading import open_output
from kinscore.resampling.methods import METHODS
from kinscore.warehouse.adbc.backend import Backend
from kinscore.warehouse.adbc.choice import backend_of
from kinscore.warehouse.adbc.cloud import BigQuery, Snowflake
from kinscore.warehouse.adbc.store import AdbcStore
from kinscore.warehouse.lakes.store import FolderStore, FolderTables
from kinscore.warehouse.layout import SIDE_TABLES
from kinscore.warehouse.store import Held, Store
from tests.support.postgres import Postgres


@pytest.fixture(scope="module")
def jobs():
    sources, output = {"nodes": {"path": "n.parquet"}, "edges": {"path": "e.parquet"}}, {"path": "out", "table": "t"}
    return [parse_job(each.job("grid", sources, output), Path()) for each in SUBJECTS.values() if not each.call]


def test_every_model_and_estimator_is_timed(jobs):
    assert {job.model.name for job in jobs} == set(MODELS)
    for name, kind in MODELS.items():
        named = {job.model.estimator for job in jobs if job.model.name == name}
        # The one that is not named is the default.
        assert None in named and len(set(kind.choices.get("estimator", ())) - named) <= 1, name
    methods = get_args(BaggingSpec.model_fields["method"].annotation)
    assert {job.model.bagging.method for job in jobs if job.model.bagging} == set(methods)


def test_every_bootstrap_statistic_and_side_table_is_timed(jobs):
    assert {job.validation.bootstrap for job in jobs} == set(METHODS)
    assert {f"diagnostic/{name}" for name in {*kinscore.__all__} & {*diagnostics.__all__}} <= set(SUBJECTS)
    assert all(any(getattr(job.output, name) for job in jobs) for name in SIDE_TABLES)


def test_every_backend_that_can_run_here_is_a_source_and_an_output(tmp_path):
    for module in pkgutil.walk_packages(warehouse.__path__, "kinscore.warehouse."):
        import_module(module.name)
    places, used = Places(tmp_path, None), set()
    places._postgres = Postgres(0, None, None)
    with patch.dict(os.environ):
        for kind in (kind for kind in OUTPUTS if not kind.startswith("s3")):
            job = SUBJECTS[f"output/{kind}"].job("grid", {"nodes": "n.parquet", "relations": {}}, places.output(kind))
            used.add(type(store := open_output(parse_job(job, tmp_path)).store))
            used |= {store.kind} if isinstance(store, FolderStore) else set()
            used |= {type(backend_of("", store.connection))} if isinstance(store, AdbcStore) else set()
    offered = [each for base in (Store, FolderTables, Backend) for each in base.__subclasses__()]
    assert used == {each for each in offered if each.__module__.startswith("kinscore")} - {Held, Snowflake, BigQuery}
    assert set(OUTPUTS) - set(SOURCES) == {"s3_delta"}


def test_the_designs_cover_what_they_claim():
    design, sizes, _ = DESIGNS["covering"]
    cells = set(design(sizes))
    for name, subject in SUBJECTS.items():
        own = [min(size, subject.most_nodes) for size in sizes]
        ways = INTERFACES[:1] if subject.call else INTERFACES
        assert {Cell(name, "communities", size, way) for size in own for way in ways} <= cells
        assert {Cell(name, shape, own[1]) for shape in SHAPES if shape not in subject.refuses} <= cells
    assert {cell.subject for cell in cells if cell.start == "cold"} == set(SUBJECTS)
    assert {cell.subject for cell in DESIGNS["quick"][0]([1000])} == set(SUBJECTS)


def test_planted_gaps_are_found_and_no_others():
    def result(cell):
        seconds = {"library": 1, "cli": 3, "dag": 12}[cell.interface] + cell.size / 1000
        return {"seconds": seconds * planted.get(cell, 1), "peak": 1}

    growing, shape = Cell("model/auto", "grid", 1_000_000), Cell("model/lag", "hubs", 1000)
    planted = {growing: 2, shape: 4, (interface := Cell("model/ising", "communities", 1000, "dag")): 2}
    design, sizes, _ = DESIGNS["covering"]
    found = gaps.gaps({cell: result(cell) for cell in design(sizes)})
    missed = [figure.name for figures in found.values() for figure in figures if figure.is_missed]
    assert missed == [f"{growing}, from 100,000", str(shape), str(interface)]
    assert len(gaps.faults({growing: {"failure": "?"}, shape: {"loss": 1.1}, interface: {"loss": 0.9}})) == 2
