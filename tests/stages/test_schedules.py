"""Training weekly and scoring daily, through the command line."""

import math
import re
import shlex
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml

import kinscore
from kinscore.cli import main
from kinscore.errors import JobError
from kinscore.job import parse_as_of, parse_job
from kinscore.modes import MODES
from kinscore.stages import STAGES, ModelRefusedError, Run
from kinscore.stages.folders import job_folder
from kinscore.stages.promoted import open_store
from tests.support.warehouse import leak_the_target, query, rewrite, unlabelled
from tests.test_guides import blocks


class Schedule:
    def __init__(self, job):
        self.job = job | {"allow_undated": True, "validation": {"folds": 2, "bootstrap": "iid"}}
        self.file = Path(job["output"]["database"]).with_name("job.yaml")
        self.store = open_store(parse_job(self.job, Path()))

    def command(self, *words, **changes):
        self.file.write_text(yaml.safe_dump(self.job | changes))
        return main([str(self.file) if word == "JOB" else word for word in words])

    def run(self, mode, day, **changes):
        return self.command("run", "JOB", "--mode", mode, "--as-of", f"2025-01-{day:02}", **changes)

    def train(self, day, **changes):
        """Return the id of the model that is promoted afterwards."""
        assert self.run("train", day, **changes) == 0
        return self.store.promoted().model_id

    def scored_by(self, day):
        assert self.run("score", day) == 0
        ((model_id,),) = query(
            self.job, f"SELECT DISTINCT model_id FROM scores WHERE as_of = '2025-01-{day:02} 00:00:00Z'"
        )
        return model_id

    def in_tasks(self, mode, day, **options):
        run = Run.start(
            parse_job(self.job, Path()), f"{mode} {day}", parse_as_of(f"2025-01-{day:02}"), mode=mode, **options
        )
        STAGES["load"](run)
        return run, {name: STAGES[name](Run.resume(str(run.folder))) for name in MODES[mode][1:]}

    def nudge(self):
        """Change the labels just enough to give another model."""
        rewrite(self.job["nodes"], "SELECT * REPLACE (price + age AS price) FROM source")

    def runs(self):
        return query(self.job, "SELECT kind, status FROM kinscore_runs ORDER BY recorded_at")


@pytest.fixture
def schedule(job, no_screening):
    return Schedule(job)


def test_training_then_scoring_gives_the_scores_of_one_run_that_does_both(schedule):
    _, trained = schedule.in_tasks("train", 5)
    assert ("scores",) not in query(schedule.job, "SHOW TABLES")
    _, scored = schedule.in_tasks("score", 6)
    assert scored["write"]["model_id"] == trained["fit"]["model_id"]
    assert scored["validate"]["drift"] == []
    assert schedule.run("both", 7) == 0
    by_day = [
        query(
            schedule.job,
            f"SELECT * EXCLUDE (run_id, as_of, scored_at) FROM scores WHERE day(as_of) = {day} ORDER BY ALL",
        )
        for day in (6, 7)
    ]
    assert by_day[0] == by_day[1] and len(by_day[0]) == unlabelled(schedule.job)
    assert schedule.runs() == [("train", "promoted"), ("score", "published"), ("both", "published")]
    assert query(
        schedule.job,
        "SELECT statistic, max(value) FROM kinscore_diagnostics WHERE statistic LIKE 'drift%' GROUP BY 1 ORDER BY 1",
    ) == [(f"drift_{name}", 0) for name in ("autocorrelation", "feature", "graph", "scores")]
    assert kinscore.load_model(schedule.store.path(trained["fit"]["model_id"])).name == "error"


def test_scoring_needs_a_model_that_was_promoted_by_then_and_means_the_same(schedule, capsys):
    schedule.job["model"] = "linear"
    assert schedule.run("score", 6) == 2
    assert 'mode "train" first' in capsys.readouterr().err
    schedule.train(5)
    for day, changes, message in [
        (4, {}, "had been promoted by 2025-01-04"),
        (6, {"transform": None}, "transform: the promoted model"),
        (6, {"features": ["age"]}, 'fitted with "area"'),
    ]:
        assert schedule.run("score", day, **changes) == 2
        assert message in capsys.readouterr().err
    assert schedule.runs() == [("train", "promoted")]


def test_a_worse_model_is_rejected_and_scoring_goes_on(schedule, capsys):
    first = schedule.train(5)
    assert schedule.train(12, model="linear") == first
    assert "worse than the promoted one" in capsys.readouterr().out
    assert schedule.scored_by(13) == first
    assert schedule.runs()[1] == ("train", "rejected")
    assert schedule.command("models", "promote", "JOB") == 3
    assert schedule.command("models", "promote", "JOB", "--force") == 0
    assert schedule.scored_by(13) != first


def test_a_refused_model_fails_its_run_only_while_no_other_can_score_and_is_never_promoted(schedule):
    schedule.job["model"] = "linear"
    impossible = {"require": [{"metric": "r2", "at_least": 1}]}
    assert schedule.run("train", 1, gate=impossible) == 3
    assert schedule.store.promoted() is None
    first = schedule.train(5)
    leak_the_target(schedule.job)
    with pytest.raises(ModelRefusedError, match="Scoring goes on"):
        schedule.in_tasks("train", 12)
    assert schedule.command("models", "promote", "JOB", "--force") == 3
    assert schedule.store.promoted().model_id == first


def test_a_backfill_scores_with_the_model_of_its_date_and_promotes_nothing(schedule):
    schedule.job["model"] = "linear"
    first = schedule.train(5)
    schedule.nudge()
    second = schedule.train(12)
    assert [schedule.scored_by(day) for day in (13, 6, 12)] == [second, first, second] and first != second
    schedule.nudge()
    assert schedule.train(8) == second
    assert schedule.in_tasks("train", 19, backfill="a backfill")[1]["write"]["status"] == "stored"
    assert schedule.train(20, output=schedule.job["output"] | {"mode": "none"}) == second
    assert schedule.scored_by(9) == first


def test_a_rollback_reaches_the_latest_scores_and_the_model_does_not_come_back_by_itself(schedule, capsys):
    schedule.job["model"] = "linear"
    first = schedule.train(5)
    assert schedule.command("models", "rollback", "JOB") == 2
    schedule.nudge()
    second = schedule.train(12)
    assert schedule.scored_by(14) == second
    assert schedule.command("models", "rollback", "JOB") == 0
    assert [schedule.scored_by(day) for day in (14, 13)] == [first, second]
    assert schedule.train(19) == first
    capsys.readouterr()
    assert schedule.command("models", "list", "JOB") == 0
    assert re.search(rf"{first} .* promoted.*\n{second} .* rolled_back", capsys.readouterr().out)
    assert schedule.command("models", "promote", "JOB", first, "--from", "2025-01-04") == 2
    assert schedule.command("models", "promote", "JOB", first, "--from", "2025-01-12") == 0
    assert schedule.scored_by(13) == first


@pytest.mark.parametrize(
    ("source", "change", "gate", "message"),
    [
        ("edges", "FROM source LIMIT 500", True, "links, under half of the promoted model's"),
        ("nodes", "SELECT * REPLACE (NULL::DOUBLE AS area) FROM source", True, 'Feature "area" is NULL in'),
        ("nodes", "SELECT * REPLACE (NULL::DOUBLE AS style) FROM source", True, 'Feature "style" is NULL in'),
        ("nodes", "SELECT * REPLACE (NULL::DOUBLE AS price) FROM source", True, "There are 0 labels"),
        ("nodes", "SELECT * REPLACE (area * 10.76 AS area) FROM source", {"drift": True}, '"area" has drifted'),
    ],
)
def test_a_day_that_only_scores_is_refused_for_its_input(schedule, capsys, source, change, gate, message):
    schedule.train(5, model="linear")
    rewrite(schedule.job[source], change)
    assert schedule.run("score", 6, gate=gate) == 3
    assert message in capsys.readouterr().err
    assert schedule.runs()[-1] == ("score", "refused")
    assert schedule.run("score", 6, gate=isinstance(gate, dict)) == 0


def test_live_metrics_equal_those_of_the_published_scores_and_the_new_labels(schedule):
    schedule.train(5, model="linear")
    schedule.scored_by(6)
    published = {row[0]: row[1:] for row in query(schedule.job, "SELECT parcel, prediction, lower, upper FROM scores")}
    sold = "price IS NULL AND hash(parcel) % 3 = 0"
    rewrite(schedule.job["nodes"], f"SELECT * REPLACE (if({sold}, 2000 * area, price) AS price) FROM source")
    prices = {row["parcel"]: row["price"] for row in pq.read_table(schedule.job["nodes"]["path"]).to_pylist()}
    pairs = [(prices[parcel], *row) for parcel, row in published.items() if prices[parcel]]
    schedule.scored_by(7)
    (sql,) = blocks("schedules.md", "sql")
    live = {metric: rest for day, metric, *rest in query(schedule.job, sql.replace("churn", "prices")) if day.day == 6}
    rmse = math.sqrt(sum(math.log(price / score) ** 2 for price, score, *_ in pairs) / len(pairs))
    assert live["rmse"][1] < live["rmse"][0] == pytest.approx(rmse)
    assert live["coverage"][0] == pytest.approx(sum(low <= price <= high for price, _, low, high in pairs) / len(pairs))


def test_scores_that_a_merge_has_thinned_or_that_meant_another_class_get_no_live_metrics(schedule):
    job, nodes = schedule.job, schedule.job["nodes"]
    rewrite(nodes, "SELECT * REPLACE (price > (SELECT median(price) FROM source) AS price) FROM source")
    job |= {"model": "linear", "transform": None, "gate": False, "output": job["output"] | {"mode": "merge"}}
    assert schedule.run("both", 5) == 0
    for day, mode, changes in (6, "score", {}), (7, "score", {}), (8, "both", {"positive": False}):
        sold = f"price IS NULL AND hash(parcel, {day}) % 3 = 0"
        rewrite(nodes, f"SELECT * REPLACE (if({sold}, age > 40, price) AS price) FROM source")
        assert schedule.run(mode, day, **changes) == 0
    days = "SELECT DISTINCT day(as_of), day(scored_as_of) FROM kinscore_metrics WHERE model = 'live' ORDER BY ALL"
    assert query(job, days) == [(6, 5), (7, 6)]


def test_labels_of_classes_that_the_model_never_saw_do_not_count_for_the_gate(schedule, capsys):
    schedule.job |= {"model": "linear", "transform": None, "positive": "dear"}
    dear = "CASE price > (SELECT quantile(price, 0.3) FROM source) WHEN true THEN 'dear' WHEN false THEN 'cheap' END"
    rewrite(schedule.job["nodes"], f"SELECT * REPLACE ({dear} AS price) FROM source")
    schedule.train(5, gate=False)
    rewrite(schedule.job["nodes"], "SELECT * REPLACE (replace(price, 'dear', 'costly') AS price) FROM source")
    assert schedule.run("score", 6) == 3
    assert "labels, under half of the promoted model's" in capsys.readouterr().err


def test_old_runs_and_models_are_pruned_but_never_a_promoted_model(schedule):
    first = schedule.train(5)
    schedule.nudge()
    second = schedule.train(12)
    schedule.train(19, model="linear")
    folder = job_folder(parse_job(schedule.job, Path()))
    old, *recent = sorted(folder.iterdir())
    old = old.rename(old.with_name("2001" + old.name[4:]))
    assert len(schedule.store.versions()) == 3
    assert schedule.run("score", 20) == 0
    assert not old.exists() and all(each.exists() for each in recent) and len(schedule.store.versions()) == 3
    schedule.store.prune(datetime.now(UTC))
    assert [each.model_id for each in schedule.store.versions()] == [first, second]


def test_an_erased_id_is_in_no_table_and_no_file(schedule):
    schedule.job["output"] = schedule.job["output"] | {"reasons": True, "local": True}
    schedule.train(5)
    run, _ = schedule.in_tasks("score", 6)
    ((parcel,),) = query(schedule.job, "SELECT min(parcel) FROM scores")

    def holders():
        files = (path for path in schedule.file.with_name(".kinscore").rglob("*") if path.is_file())
        return [path for path in files if parcel.encode() in path.read_bytes()]

    assert holders() and all(run.folder in path.parents for path in holders())
    assert schedule.command("erase", "JOB", parcel) == 0
    assert not holders()
    for table in "scores", "scores_local", "scores_reasons":
        assert query(schedule.job, f"SELECT count(*) > 0, bool_or(parcel = '{parcel}') FROM {table}") == [(True, False)]


def test_a_damaged_model_names_the_way_out_and_jobs_with_like_names_keep_apart(schedule, capsys):
    shutil.rmtree(schedule.store.path(schedule.train(5, model="linear")))
    assert schedule.run("score", 6) == 2
    assert "promote another model" in capsys.readouterr().err
    stores = {
        open_store(parse_job(schedule.job | {"name": name}, Path())).folder.name.lower()
        for name in ("a b", "a_b", "A_b")
    }
    assert len(stores) == 3
    with pytest.raises(JobError, match='mode "train" has no score task'):
        STAGES["score"](Run.start(parse_job(schedule.job, Path()), "run", datetime.now(UTC), mode="train"))


@pytest.mark.parametrize(("first", "then"), [(None, "regression"), ("regression", "classification")])
def test_a_model_of_another_task_neither_scores_nor_stands_in_the_way(schedule, first, then, capsys):
    rewrite(schedule.job["nodes"], "SELECT * REPLACE ((price > median(price) OVER ())::INT AS price) FROM source")
    schedule.job |= {"model": "linear", "task": first, "transform": None}
    earlier = schedule.train(5)
    assert schedule.run("score", 6, task=then) == 2
    assert f"task: the promoted model {earlier} was trained with another value" in capsys.readouterr().err
    schedule.job["task"] = then
    assert schedule.train(7) == schedule.scored_by(8) != earlier
    assert "trained with another task, so it is no rival" in capsys.readouterr().out


def test_a_task_that_is_no_longer_stated_is_not_compared_with_the_stated_one(schedule, capsys):
    rewrite(schedule.job["nodes"], "SELECT * REPLACE ((price > median(price) OVER ())::INT AS price) FROM source")
    schedule.job |= {"model": "linear", "transform": None}
    assert schedule.train(5, task="regression") != schedule.train(6)
    assert "trained for regression, and the task is now classification" in capsys.readouterr().out


def test_training_again_mends_or_replaces_a_damaged_model(schedule, capsys):
    schedule.job["model"] = "linear"
    first = schedule.train(5)
    shutil.rmtree(schedule.store.path(first))
    assert schedule.train(6) == schedule.scored_by(6) == first
    (schedule.store.path(first).with_name("version") / "manifest.json").write_text("")
    schedule.nudge()
    assert schedule.train(7) != first
    assert f"{first} cannot be read, so it is no rival" in capsys.readouterr().out


def test_a_job_that_has_only_trained_in_shadow_is_told_how_to_score(schedule, capsys):
    schedule.job |= {"model": "linear", "output": schedule.job["output"] | {"mode": "none"}}
    assert [schedule.run("train", 5), schedule.run("score", 6)] == [0, 2]
    assert "kinscore models promote" in capsys.readouterr().err
    assert [schedule.command("models", "promote", "JOB"), schedule.run("score", 6)] == [0, 0]


def test_erasing_says_so_where_it_finds_no_table(schedule, capsys):
    assert schedule.command("erase", "JOB", "7") == 0
    assert "No rows were erased: there is no table scores" in capsys.readouterr().out


def test_the_manuals_commands_and_gate_work(schedule):
    schedule.job |= yaml.safe_load(blocks("schedules.md", "yaml")[0].replace("signed_up", "age")) | {"model": "linear"}
    schedule.train(5)
    schedule.nudge()
    for command in re.findall(r"^kinscore (.*)", blocks("schedules.md", "sh")[0], re.MULTILINE):
        assert schedule.command(*shlex.split(command.replace("churn.yaml", "JOB"), comments=True)) == 0
