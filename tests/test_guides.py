"""The examples in the README and the guides, run as they are written."""

import json
import re
import shlex
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import kinscore
from kinscore.cli import main
from kinscore.demo.churn import churn
from kinscore.demo.files import WAREHOUSE, store_panel
from kinscore.demo.house_prices import house_prices
from tests.support.manual import sections
from tests.support.warehouse import query

DOCS = Path(__file__).resolve().parents[1] / "docs"


def blocks(place, language):
    """The examples of a page, or of one section of it, as in ``trees.md#probability_tree``."""
    page, _, anchor = place.partition("#")
    text = (DOCS / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", sections(text)[anchor], re.DOTALL | re.MULTILINE)


def set_up(folder, page="quickstart.md"):
    store_panel(churn(300), folder / WAREHOUSE)
    (job_file,) = blocks(page, "yaml")
    (folder / "churn.yaml").write_text(job_file)
    return {"output": {"database": str(folder / "warehouse.duckdb")}}


@pytest.mark.usefixtures("few_trees")
def test_the_quickstarts_commands_lead_to_its_query(tmp_path, monkeypatch):
    job = set_up(tmp_path)
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^kinscore (.*)", "".join(blocks("quickstart.md", "sh")), re.MULTILINE)
    assert [main(shlex.split(command, comments=True)) for command in commands] == [0, 0, 0]
    (sql,) = blocks("quickstart.md", "sql")
    assert [rank for _, _, rank in query(job, sql)] == list(range(1, 11))


@pytest.mark.parametrize(
    ("page", "source"),
    [
        pytest.param(job_page, source, id=re.search(r'DAG\("(\w+)"', source)[1])
        for page, job_page in {
            "../README.md": "../README.md",
            "quickstart.md": "quickstart.md",
            "airflow.md": "quickstart.md",
        }.items()
        for source in blocks(page, "python")
    ],
)
@pytest.mark.usefixtures("few_trees", "quick_diagnostics")
def test_each_dag_publishes(airflow, page, source):
    job = set_up(airflow.dags, page)
    # The quickstart's commands run the job with its default model. Here the DAGs are the subject.
    with (airflow.dags / "churn.yaml").open("a") as file:
        file.write("model: linear\n")
    dag_id = re.search(r'DAG\("(\w+)"', source)[1]
    (airflow.dags / f"{dag_id}.py").write_text(source)
    name, _, connection = shlex.split(blocks("airflow.md", "sh")[0])[1].partition("=")
    env = {name: json.dumps(json.loads(connection) | {"host": job["output"]["database"]})}
    run = airflow.run(dag_id, f"{datetime.now(UTC):%Y-%m-%d}", env)
    assert run.states["write"] == "success", run.log
    written = run.xcoms["write"]["summary"]
    assert query(job, f"SELECT count(*) FROM {written['table']}") == [(written["rows"],)]


def test_the_librarys_example_scores_the_same_after_saving(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    for name, table in house_prices(1500).items():
        pq.write_table(table, tmp_path / "data" / f"{name}.parquet")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(blocks("library.md#the-library", "python")), names)
    assert names["fitted"].estimates["lambda"] == pytest.approx(0.9, abs=0.05)
    assert len(names["scores"]) == names["data"].counts["rows_to_score"]
    assert names["again"] == names["scores"]


def test_the_default_models_example_prints_its_gains():
    names = {}
    exec("".join(blocks("methods.md#auto", "python")), names)
    assert names["fitted"].estimates["gain from neighbours' labels"] > 0.01


def test_the_example_of_related_tables_gives_the_features_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    orders = {"account_id": [1, 1], "product_id": [7, 7], "amount": [1.0, 2.0], "channel": ["web", "app"]}
    pq.write_table(pa.table(orders | {"placed_at": [datetime(2024, 1, 1), datetime(2024, 12, 30)]}), "orders.parquet")
    pq.write_table(pa.table({"id": [7], "price": [1.5], "department": [12]}), "products.parquet")
    nodes, keywords = (
        pa.table({"id": [1, 2, 3], "y": [0.5, 1.5, 4]}),
        yaml.safe_load(blocks("relations.md#related-tables", "yaml")[0]),
    )
    features = kinscore.load(nodes=nodes, target="y", features=[], as_of="2025-01-01", **keywords).features.columns
    names = "orders.amount.mean", "orders.placed_at.min", "recent.count", "products.count", "products.department.mode"
    assert [features[name][0].as_py() for name in names] == [1.5, 2, 1, 1, "12"]


def test_the_example_of_a_users_statistic_gives_intervals():
    names = {}
    exec("".join(blocks("bootstrap.md#your-own-statistic", "python")), names)
    assert names["share"].std_error == pytest.approx(names["by_row"].std_error, rel=0.2)
    assert 0 < names["moran"].lower < names["moran"].value < names["moran"].upper < 1
