import _thread
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from kinscore.cli import main
from kinscore.demo.house_prices import house_prices
from kinscore.errors import JobError, TransientError
from kinscore.stopping import stoppable
from kinscore.warehouse import Connection
from kinscore.warehouse.adbc import read_remote
from tests.support.postgres import PASSWORD
from tests.support.servers import wait_for
from tests.support.stores import behind, day, rows, runs, scores_of, write
from tests.support.warehouse import unlabelled
from tests.test_guides import blocks

RUN = "job varchar(40), run_id text, as_of timestamptz, model_id text, scored_at timestamptz"
WRITER = """
    REVOKE TEMPORARY ON DATABASE {database} FROM PUBLIC;
    GRANT USAGE ON SCHEMA "ML", "Estate" TO {{role}};
    GRANT SELECT, INSERT, DELETE ON ALL TABLES IN SCHEMA "ML", "Estate", public TO {{role}}
"""


def fill_estate(postgres):
    postgres.sql("""
        CREATE SCHEMA "Estate"; CREATE SCHEMA "ML";
        CREATE TABLE "Estate"."Houses" ("Parcel" text, price numeric, area numeric(10, 2), age float8, style text);
        CREATE TABLE adjoining (parcel text, neighbour text, surveyed date DEFAULT '2020-01-01')
    """)
    tables = house_prices(300)
    columns = {"houses": ["parcel", "price", "area", "age", "style"], "adjoining": ["parcel", "neighbour"]}
    with postgres.connect() as client:
        for name, target in ("houses", '"Estate"."Houses"'), ("adjoining", "adjoining (parcel, neighbour)"):
            with client.cursor().copy(f"COPY {target} FROM STDIN") as stream:
                for row in tables[name].select(columns[name]).to_pylist():
                    stream.write_row(list(row.values()))


def assert_no_password(folder, postgres, *said):
    records = postgres.sql('SELECT runs::text FROM "ML".kinscore_runs AS runs')
    written = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert len(written) > 3
    assert not any(PASSWORD[:4].encode() in each for each in (*written, f"{records} {said}".encode()))


def test_the_manuals_job_runs_on_tables_that_an_owner_made_from_the_printed_ddl(
    postgres, tmp_path, monkeypatch, capsys, caplog
):
    fill_estate(postgres)
    file, grants = tmp_path / "job.yaml", WRITER.format(database=postgres.database)
    file.write_text(blocks("sources.md#warehouses", "yaml")[0] + "artifacts: files\nstore: models\n")
    role = postgres.new_role(grants)
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", role.uri())
    assert main(["check", str(file)]) == 2
    ddl, error = capsys.readouterr()
    assert "lacks CREATE on its schema" in error
    postgres.sql(ddl + grants.format(role=role.login))
    assert [main(["run", str(file), "-v"]) for _ in range(2)] == [0, 0]
    unknown = postgres.sql('SELECT "Parcel" FROM "Estate"."Houses" WHERE price IS NULL ORDER BY 1')
    assert postgres.sql('SELECT "Parcel" FROM "ML"."Valuations_latest" ORDER BY 1') == unknown != []
    history = """SELECT count(DISTINCT run_id) FROM "ML"."Valuations_metric_history" WHERE status = 'published'"""
    assert postgres.sql(history) == [(2,)]
    assert_no_password(tmp_path, postgres, capsys.readouterr(), caplog.text)


def test_a_dag_writes_through_an_airflow_connection_and_shows_its_password_nowhere(airflow, job, postgres, tmp_path):
    job |= {"output": {"conn_id": "pg", "table": "ML.Scores"}, "artifacts": str(tmp_path / "files")}
    dag = airflow.write("scoring_group(job)", job=job)
    run = airflow.run(dag, env={"AIRFLOW_CONN_PG": postgres.as_json()})
    assert run.state == "success", run.log
    assert postgres.sql('SELECT count(*) FROM "ML"."Scores"') == [(unlabelled(job),)]
    assert_no_password(tmp_path / "files", postgres, run.log, run.xcoms)


def test_a_stopped_task_cancels_its_query_in_the_server(postgres):
    sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"

    def work():
        with read_remote("nodes", postgres.connection(), None, "SELECT 1 FROM pg_sleep(600)", day(1), bool):
            pass

    def interrupt():
        wait_for(lambda: postgres.sql(sleeping) == [(1,)], pause=0.05)
        _thread.interrupt_main()

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        stoppable(work)
    wait_for(lambda: postgres.sql(sleeping) == [(0,)], seconds=30)


def test_values_are_cast_to_wider_columns_and_never_sent_as_other_bytes(postgres):
    postgres.sql(f"""CREATE TABLE "Scores" ("ID" numeric(30), n bigint DEFAULT 7 NOT NULL, prediction float8, {RUN})""")
    sink, ids = behind(postgres.connection()).sink(mode="merge"), np.arange(10_000, dtype=np.int32)
    for model in "ab":
        write(sink, model, scores=pa.table({"id": ids, "prediction": (ids / 4).astype(np.float32)}))
    expected = [(Decimal(int(id)), 7, id / 4, "b") for id in ids]
    assert postgres.sql('SELECT "ID", n, prediction, model_id FROM "Scores" ORDER BY 1') == expected
    postgres.sql('ALTER TABLE "Scores" ALTER prediction TYPE bigint, ALTER n DROP DEFAULT')
    with pytest.raises(JobError, match="prediction is bigint where double precision is needed; n is NOT NULL"):
        write(sink, "c")


def test_odd_names_stay_text_and_long_or_ambiguous_ones_are_refused(postgres):
    place = behind(postgres.connection(), '"a.B%s"."c""; DROP TABLE t; --$1"')
    for table in place.output["table"], place.output["table"].upper():
        write(place.sink(table=table, mode="merge"), "a", job="it's \\")
    assert postgres.sql('SELECT job FROM "a.B%s"."c""; DROP TABLE t; --$1"') == [("it's \\",)] * 2
    postgres.sql('CREATE TABLE "Ab" (); CREATE TABLE "aB" ()')
    for table, message in ("ab", "could be any of Ab, aB"), ("x" * 60, "63 bytes"), ("far.s.t", 'not "far"'):
        with pytest.raises(JobError, match=message):
            place.sink(table=table).check(scores_of().schema, {"reasons": scores_of().schema})


def test_the_output_may_not_be_a_source_under_another_connection(postgres):
    place = behind(postgres.connection())
    place.connections["again"] = Connection("again", "adbc", extra={"db_kwargs": {"uri": postgres.uri()}})
    postgres.sql("CREATE TABLE scores (id bigint)")
    with pytest.raises(JobError, match="is the source of the nodes"):
        write(place.sink({"nodes": {"conn_id": "again", "table": "PUBLIC.Scores"}}), "a")


def test_racing_writers_create_once_and_a_reader_sees_only_whole_runs(postgres):
    place, size, seen = behind(postgres.connection(), "new.scores"), 5000, set()
    start, scores = threading.Barrier(6), scores_of(*range(size))

    def race(number):
        sink = place.sink(mode="replace", table="new.scores" if number < 4 else f"new.other{number}")
        start.wait()
        write(sink, f"m{number}", 1 + number // 2, scores)

    with ThreadPoolExecutor(6) as pool, postgres.connect() as reader:
        tasks = [pool.submit(race, number) for number in range(6)]
        wait_for(lambda: reader.execute("SELECT to_regclass('new.scores')").fetchone()[0], seconds=60, pause=0.01)

        def look():
            is_over = all(task.done() for task in tasks)
            seen.add(reader.execute("SELECT count(*), count(DISTINCT model_id) FROM new.scores").fetchone())
            return is_over

        wait_for(look, pause=0.005)
    assert [task.result() for task in tasks] == [None] * 6
    assert (seen, len(runs(place.sink()))) == ({(size, 1)}, 4)
    assert rows(place.sink())[0][1] in ("m2", "m3")


def test_a_held_lock_delays_the_write_for_a_bounded_time(postgres, monkeypatch):
    write(sink := behind(postgres.connection()).sink(), "a")
    monkeypatch.setenv("KINSCORE_LOCK_WAIT", "0.1")
    with sink.store.open(write=True), pytest.raises(TransientError, match="lock timeout"):
        write(sink, "b")


def test_a_write_does_not_read_a_year_of_history_and_the_view_finds_the_latest(postgres):
    sink, counted = behind(postgres.connection()).sink(), "FROM pg_stat_user_tables WHERE relname = 'scores'"
    postgres.sql(";".join(sink.definitions(scores_of().schema)))
    days = "timestamptz '2024-01-01Z' + n / 1000 * interval '1 day'"
    postgres.sql(f"INSERT INTO scores (job, as_of) SELECT 'j', {days} FROM generate_series(0, 364999) n")
    # As autovacuum does.
    postgres.sql("VACUUM ANALYZE scores")
    for model, number in ("a", 2), ("b", 1):
        write(sink, model, number)
    wait_for(lambda: postgres.sql(f"SELECT n_tup_ins {counted}") == [(365_004,)], seconds=60)
    ((scans, fetched),) = postgres.sql(f"SELECT idx_scan, idx_tup_fetch {counted}")
    # Each write reads at most one block range: 256 pages of under 160 rows.
    assert (scans, fetched <= 2 * 256 * 160) == (2, True), fetched
    assert postgres.sql("SELECT model_id FROM scores_latest") == [("a",)] * 2
