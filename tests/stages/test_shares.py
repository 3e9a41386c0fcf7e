"""Stages whose units are computed apart, each share in a run that is opened afresh, as mapped tasks do."""

import logging
from collections import Counter

import pytest

import kinscore
from kinscore import units
from kinscore.artifacts import ArtifactError
from kinscore.errors import DataError, JobError
from kinscore.stages import Run
from kinscore.stages.shares import Work
from kinscore.stages.statistics import RunStatistic
from kinscore.stages.units import SavedUnits
from kinscore.units import Unit, drawing_on, gather, key_of
from tests.links.jobs import follows_job
from tests.stages.test_steps import carry_on, load
from tests.support.warehouse import query, rewrite

BAGGED = {"name": "linear", "bagging": {"members": 3}}


def work(folder):
    return Work.of_stage(Run.resume(str(folder)), "fit")


def spread(folder, most, rounds=1, work=work):
    """Return how many units each task of each round computed."""
    return [
        [work(folder).compute(ticket) for ticket in work(folder).plan(most, afresh=not done)] for done in range(rounds)
    ]


def results(job):
    tables = ("scores", "kinscore_metrics", "kinscore_coefficients")
    rows = "SELECT COLUMNS(lambda name: name NOT IN ('run_id', 'scored_at')) FROM {} ORDER BY ALL"
    return [repr(row) for table in tables for row in query(job, rows.format(table))]


@pytest.fixture
def job(job, no_screening):
    return job | {"model": "linear", "validation": {"folds": 2, "bootstrap": "iid"}, "gate": False}


@pytest.fixture
def computed(monkeypatch):
    """The paths of the units that ``gather`` has computed although it had a shelf to draw on."""
    paths, result = [], units._result

    def noted(unit, place):
        if place and key_of(place.path) not in place.shelf:
            paths.append(place.path)
        return result(unit, place)

    monkeypatch.setattr(units, "_result", noted)
    return paths


def with_candidates(job):
    return job | {"edges": job["edges"] | {"hops": [1, 2]}, "model": "slx"}


def with_two_targets(job):
    rewrite(job["nodes"], "SELECT *, CASE WHEN age % 3 > 0 THEN area > 130 END AS is_large FROM source")
    targets = [{"name": "price", "transform": "log"}, "is_large"]
    return {key: each for key, each in job.items() if key != "transform"} | {"target": targets, "features": ["age"]}


def with_refits(job):
    return job | {"score": "all", "validation": job["validation"] | {"folds": {"scheme": "blocked", "count": 2}}}


@pytest.mark.parametrize(
    ("change", "rounds", "left"),
    [
        (with_two_targets, 1, {("price",), ("is_large",)}),
        (with_refits, 1, {("price",)}),
        (lambda job: job | {"model": BAGGED}, 2, {("price",)}),
        (with_candidates, 2, {("price",)}),
    ],
    ids=["targets", "refits", "members", "candidates"],
)
def test_shared_work_gives_the_single_tasks_results_and_leaves_it_no_fit(job, computed, change, rounds, left):
    check_equal(change(job), computed, rounds, left)


def test_so_do_the_folds_of_links(tmp_path, computed):
    job = follows_job(tmp_path)
    check_equal(job | {"edges": {"path": job["edges"]["path"]}, "gate": False}, computed, 1, set())


def check_equal(job, computed, rounds, left):
    single = job | {"output": job["output"] | {"database": job["output"]["database"].replace("out.", "single.")}}
    carry_on(load(single | {"store": f"{single['output']['database']}.models"}, "single"))
    folder = load(job, "shared")
    tasks = spread(folder, 4, rounds)
    assert all(len(each) > 1 and min(each) > 0 for each in tasks)
    computed.clear()
    carry_on(folder)
    assert set(computed) == left
    assert results(job) == results(single)
    assert not (folder / "units").exists()


def test_a_lone_fold_of_many_members_is_spread_evenly(job, monkeypatch):
    monkeypatch.setattr("kinscore.validation.folds.schemes.HOLDOUT_LABELS", 100)
    model = {"name": "linear", "bagging": {"method": "iid", "members": 25}}
    folder = load(job | {"model": model, "validation": {"folds": "random"}})
    (tasks,) = spread(folder, 8)
    assert (len(tasks), sum(tasks)) == (8, 51)
    assert max(tasks) - min(tasks) <= 1


def test_a_retry_computes_only_what_is_missing_and_a_damaged_unit_is_made_again(job, caplog):
    expected = carry_on(load(job, "single"), "fit")["fit"]["model_id"]
    folder = load(job)
    (ticket,) = work(folder).plan(1)
    assert [work(folder).compute(ticket) for _ in range(2)] == [5, 0]
    final = work(folder).saved.folder / key_of(["price", "final fit"])
    (final / "manifest.json").unlink()
    assert work(folder).compute(ticket) == 1
    next(final.glob("*/*.npy")).write_bytes(b"cut short")
    with caplog.at_level(logging.WARNING, "kinscore"):
        assert carry_on(folder, "fit")["fit"]["model_id"] == expected
    assert "A unit is computed again" in caplog.text
    (final.parent / ticket["plan"] / "manifest.json").write_text("{")
    assert work(folder).compute(ticket) == 0


def test_units_of_another_load_an_earlier_plan_or_another_version_are_not_used(job, monkeypatch):
    spread(first := load(job), 2)
    tickets = work(first).plan(2)
    assert len(work(first).saved) == 1
    assert work(first).compute(tickets[0]) > 0
    with monkeypatch.context() as upgraded:
        upgraded.setattr("kinscore.stages.units.version", lambda _: "99")
        assert (len(work(first).saved), work(first).compute(tickets[1])) == (0, 0)
    second = load(job)
    assert (len(work(second).saved), work(second).compute(tickets[1])) == (0, 0)
    assert not (first / "units").exists()
    with pytest.raises(ArtifactError, match="clear the load task"):
        work(first)


def test_a_fault_in_the_data_is_left_for_the_code_that_gathers(job):
    def refuse():
        raise DataError("too few labels")

    def forgiving():
        try:
            return gather(parts)
        except DataError as error:
            return str(error)

    run, parts = Run.resume(str(load(job))), {"bad": refuse, "good": lambda: 1}
    offered = {"whole": Unit(forgiving, lambda: [parts]), "unplannable": Unit(lambda: 2, refuse)}
    tasks = spread(None, 3, work=lambda _: Work(offered, SavedUnits(run, "fit"), parallel=False))
    assert sorted(*tasks) == [0, 1, 1]
    with drawing_on(SavedUnits(run, "fit")):
        assert gather(offered) == {"whole": "too few labels", "unplannable": 2}


def test_two_units_of_one_name_never_get_one_result():
    with drawing_on({key_of(["fold"]): "saved"}):
        assert gather({"fold": str}) == {"fold": "saved"}
        with pytest.raises(RuntimeError, match="Two units"):
            gather({"fold": str})


@pytest.mark.parametrize("method", ["community", "subgraph"])
def test_shared_replicates_give_the_librarys_interval_and_an_edited_statistic_starts_afresh(job, method):

    calls, folder, options = Counter(), load(job), {"method": method, "replicates": 12}

    def figures(sample):
        calls["all"] += 1
        return {"mean": sample.target[sample.labelled].mean(), "rows": len(sample), "none": float("nan")}

    def on_run(statistic=figures):
        return RunStatistic(Run.resume(str(folder)), "task", statistic, None, options)

    expected = kinscore.bootstrap(Run.resume(str(folder)).get("dataset"), figures, **options)
    (tasks,) = spread(folder, 3, work=lambda _: on_run().work)
    assert tasks == [8 if method == "community" else 4] * 3
    calls.clear()
    found = on_run().summary()
    assert calls == {"all": 1}
    for key in "value", "std_error", "lower", "upper":
        assert (found[key]["mean"], found[key]["none"]) == (getattr(expected, key)["mean"], None)
    assert not on_run(lambda sample: figures(sample) | {"mean": 0}).work.saved


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda job: job | {"shards": 2}, "needs the whole graph"), (with_two_targets, "Choose from: price, is_large")],
)
def test_a_statistic_is_refused_where_there_is_no_one_dataset(job, change, message):
    with pytest.raises(JobError, match=message):
        RunStatistic(Run.resume(str(load(change(job)))), "task", len, None, {})
