"""The report in Chromium, from a real API server that has the FAB auth manager and a prefix in its base_url."""

import json
import subprocess
import sys
import threading
from dataclasses import dataclass
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from urllib.parse import quote, urlencode

import pytest

from kinscore.report.stamp import stamp
from tests.support.browser import chromium
from tests.support.servers import Servers
from tests.support.warehouse import rewrite, small_job

pytestmark = pytest.mark.deployed

MARKUP = "</text></svg><img src=x onerror=\"top.document.title='hacked'\"><script>top.document.title='hacked'</script>"
PATIENCE = 90_000
JOBS = """
@task_group
def each(job):
    scoring_group(job, group_id="job", retries=0)

each.expand(job=jobs)
"""
ANNOUNCE = """
@task
def announce(ti=None):
    ti.xcom_push("kinscore_report", {"job": "<b>job</b>", "location": "nowhere"})

announce()
"""


@dataclass
class DagRun:
    dag_id: str
    run_id: str
    xcoms: dict

    @property
    def route(self):
        return f"/kinscore/reports/{self.dag_id}?{urlencode({'run_id': self.run_id})}"

    @property
    def page(self):
        return f"/dags/{self.dag_id}/runs/{quote(self.run_id)}"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def lake(s3):
    return s3.environment | {"AIRFLOW_CONN_LAKE": s3.connection()}


@pytest.fixture(scope="module")
def runs(browser, _airflow, s3, lake, tmp_path_factory):
    def run(body, **values):
        dag_id = _airflow.write(body, **values)
        done = _airflow.run(dag_id, env=lake)
        return DagRun(dag_id, done.run_id, done.xcoms)

    job = small_job(tmp_path_factory.mktemp("job")) | {"model": "linear", "validation": {"folds": 2}}
    quoted = MARKUP.replace("'", "''")
    rewrite(
        job["nodes"], f"SELECT *, CASE WHEN price > 250000 THEN '{quoted}' WHEN price > 0 THEN 'low' END y FROM source"
    )
    classes = job | {"target": "y", "positive": "low", "transform": None, "output": job["output"] | {"table": "kinds"}}
    refused = job | {"name": "strict", "gate": {"require": [{"metric": "rmse", "at_most": 0}]}}
    on_s3 = job | {"name": "lenient", "artifacts": s3.bucket(private=True).replace("://", "://lake@")}
    return {
        "one": run("scoring_group(job)", job=classes),
        "mapped": run(JOBS, jobs=[on_s3, refused]),
        "other": run(ANNOUNCE),
    }


@pytest.fixture(scope="module")
def server(runs, _airflow, lake, tmp_path_factory):
    manager = {"AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"}
    users = {
        "viewer": {"Plugins": ["read"]},
        "outsider": {"XComs": ["read", "edit"], f"DAG:{runs['other'].dag_id}": ["read", "edit"]},
        "without_xcoms": {f"DAG:{runs['one'].dag_id}": ["read"]},
    }
    with Servers(_airflow.env | lake | manager, tmp_path_factory.mktemp("server")) as servers:
        servers.url = servers.env["AIRFLOW__API__BASE_URL"] = f"{servers.url}/team/airflow"
        script = Path(__file__).with_name("users.py")
        subprocess.run(
            [sys.executable, "-P", script, json.dumps(users)], env=servers.env, check=True, stdout=subprocess.DEVNULL
        )
        servers.start_api_server()
        servers.wait_for_api_server()
        yield servers


@pytest.fixture(scope="module")
def page_of(browser, server):
    """Return a user's browser tab, with the cookie that signing in gives."""
    pages = {}

    def page_of(user):
        if user not in pages:
            pages[user] = page = browser.new_page()
            page.set_default_timeout(PATIENCE)
            if user:
                login = {"username": user, "password": f"{user}-password"}
                token = server.call("POST", "/auth/token", login)["access_token"]
                page.context.add_cookies([{"name": "_token", "value": token, "url": f"{server.url}/"}])
        return pages[user]

    return page_of


def test_the_tab_renders_inside_airflow_and_markup_in_a_class_name_stays_text(server, runs, page_of):
    page, run, requests = page_of("viewer"), runs["one"], []
    assert "+" in run.run_id
    page.on("request", lambda request: request.frame.parent_frame and requests.append(request.url))
    page.goto(server.url + run.page)
    page.get_by_role("link", name="kinscore", exact=True).click()
    frame = page.frame_locator("iframe")
    rows = run.xcoms["write"]["summary"]["rows"]
    assert frame.locator("h1").inner_text() == f"{rows} scores were published to kinds"
    mixing = frame.get_by_role("img", name="Class mixing")
    assert mixing.bounding_box()["height"] > 100
    # The policy lets the page's own style sheet through.
    assert frame.locator("header").evaluate("each => getComputedStyle(each).borderLeftWidth") == "5px"
    assert MARKUP[:14] in mixing.text_content()
    assert MARKUP in frame.locator("td").all_text_contents()
    assert frame.locator("script, img").count() == 0
    assert page.title() != "hacked"
    assert requests == [server.url + run.route]


def test_a_refused_task_of_a_mapped_group_links_to_its_own_report(server, runs, page_of):
    page = page_of("viewer")
    page.goto(f"{server.url}{runs['mapped'].page}/tasks/each.job.validate/mapped/1/details")
    page.get_by_role("link", name="kinscore report").click()
    page.wait_for_url("**/kinscore/reports/**")
    assert page.title().startswith("strict")
    assert page.locator("h1").inner_text() == "Nothing was published: the gate refused"


def test_several_jobs_are_listed_and_one_on_s3_fits_a_phone(server, runs, page_of):
    page = page_of("viewer")
    page.goto(server.url + runs["mapped"].route)
    assert page.get_by_role("link").all_inner_texts() == ["lenient (each.job.load [0])", "strict (each.job.load [1])"]
    page.get_by_role("link", name="lenient").click()
    page.get_by_text("scores were published").wait_for()
    size = page.viewport_size
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.set_viewport_size(size)


def test_a_dag_run_without_a_job_says_so(server, runs, page_of):
    page = page_of("viewer")
    assert page.goto(f"{server.url}{runs['one'].route}x").status == 404
    assert page.locator("h1").inner_text() == "No kinscore report"


@pytest.mark.parametrize(("user", "status"), [(None, 401), ("outsider", 403), ("without_xcoms", 403), ("viewer", 200)])
def test_only_a_user_who_may_read_the_dags_xcoms_gets_its_report(server, runs, page_of, user, status):
    page = page_of(user)
    assert page.goto(server.url + runs["one"].route).status == status
    assert ("published" in page.content()) == (status == 200)


def test_the_dag_that_is_checked_is_the_one_that_is_served(server, runs, page_of):
    page, one = page_of("outsider"), runs["one"]
    assert page.goto(f"{server.url}{one.route}&dag_id={runs['other'].dag_id}").status == 403
    page.goto(server.url + one.route.replace(one.dag_id, "~"))
    assert "published" not in page.content()


@pytest.mark.parametrize("path", ["", "docs", "redoc", "openapi.json", "reports", "reports/dag/report.html"])
def test_the_plugin_has_no_other_page(server, page_of, path):
    assert page_of("viewer").request.get(f"{server.url}/kinscore/{path}").status == 404


@pytest.fixture
def announce(server, runs, page_of):
    """Put a value in the XCom of the outsider's own DAG, through the REST API, and open its report."""
    run = runs["other"]

    def announce(value):
        page = page_of("outsider")
        entry = f"dags/{run.dag_id}/dagRuns/{quote(run.run_id)}/taskInstances/announce/xcomEntries/kinscore_report"
        assert page.request.patch(f"{server.url}/api/v2/{entry}", data={"value": value}).ok
        return page.goto(server.url + run.route).status, page

    return announce


def test_the_route_serves_nothing_but_that_dag_runs_report_whatever_an_xcom_says(announce, runs, tmp_path):
    theirs = runs["one"].xcoms["load"]["location"]
    secret, folders = tmp_path / "secret.txt", [tmp_path / name for name in ("plain", "linked", "nested", "absent")]
    secret.write_text("published secret")
    for folder in folders[:3]:
        folder.mkdir()
    (folders[0] / "report.html").write_text("<!doctype html>published secret")
    (folders[1] / "report.html").symlink_to(secret)
    (folders[2] / "report.html").mkdir()
    places = [theirs, f"file://{theirs}", *map(str, (secret, *folders)), f"{secret}\0", "../..", ""]
    for value in [*({"job": "<b>job</b>", "location": place} for place in places), {"job": "", "location": 1}, [], "x"]:
        status, page = announce(value)
        assert (status, "published" in page.content(), page.locator("b").count()) == (404, False, 0), value


def test_a_page_with_the_right_stamp_runs_no_script_and_is_never_fetched_from_a_web_server(announce, runs, tmp_path):
    asked, run = [], runs["other"]
    (tmp_path / "report.html").write_text(f"{stamp(run.dag_id, run.run_id)}<title>calm</title><h1>made</h1>{MARKUP}")
    status, page = announce({"job": "job", "location": str(tmp_path)})
    assert (status, page.locator("h1").inner_text(), page.title()) == (200, "made", "calm")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{web.server_port}"
        statuses = [announce({"job": "job", "location": place})[0] for place in (url, f"simplecache::{url}")]
        web.shutdown()
    assert (statuses, asked) == ([404, 404], [])


def test_a_task_loads_the_plugin_without_its_route(runs, _airflow):
    plugins = "[each.name for each in __import__('airflow.sdk.plugins_manager', fromlist=[''])._get_plugins()[0]]"
    found = _airflow.parse(runs["other"].dag_id, f"{plugins}, 'kinscore.plugin.route' in __import__('sys').modules")
    assert ("kinscore" in found[0], found[1]) == (True, False)
