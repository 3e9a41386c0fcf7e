"""The demo on files, with its DAG run by the tests' Airflow, which has started already."""

import re
import shutil

import pytest

from kinscore.cli import main
from tests.demo.test_installed import lowest_lift, report_of
from tests.support.warehouse import small_job

pytestmark = pytest.mark.deployed


@pytest.fixture
def demo(airflow, monkeypatch, capsys):
    def run_airflow(arguments, *_):
        if arguments[:2] == ["dags", "test"]:
            run = airflow.run(arguments[2], file="house_prices")
            assert run.state == "success", run.log

    def demo():
        assert main(["demo", "house_prices", "--folder", str(airflow.dags.parent)]) == 0
        return capsys.readouterr().out

    monkeypatch.setattr("kinscore.demo.walkthrough.run_airflow", run_airflow)
    yield demo
    for folder in "data", ".kinscore":
        shutil.rmtree(airflow.dags.parent / folder)
    (airflow.dags.parent / "warehouse.duckdb").unlink()


def test_the_house_price_demo_shows_its_lift_and_intervals(demo):
    output = demo()
    assert lowest_lift(output) > 50
    assert re.search(r"parcel +prediction .* lower +upper\n.*\nP\d{5} ", output)


@pytest.mark.usefixtures("few_trees", "quick_diagnostics")
def test_the_demo_keeps_the_data_in_its_folder_and_says_the_same_again(demo, airflow):
    (data := airflow.dags.parent / "data").mkdir()
    small_job(data)
    first, second = demo(), demo()
    assert "400 nodes" in first
    assert report_of(first) != report_of(second)
    assert first.replace(str(report_of(first)), str(report_of(second))) == second
