import duckdb
import pytest

from kinscore.loading import load


@pytest.fixture(scope="session")
def database(tmp_path_factory):
    """An empty one, which sources only read."""
    duckdb.connect(file := tmp_path_factory.mktemp("empty") / "empty.duckdb").close()
    return file


@pytest.fixture
def load_sql(database):
    """Load nodes and edges from two queries. Keys of the edges other than their source go in ``link``."""

    def load_sql(nodes, edges=None, link=None, **keywords):
        sources = {"nodes": {"database": database, "sql": nodes}}
        if edges:
            sources["edges"] = {"database": database, "sql": edges} | (link or {})
        return load(**sources, **{"target": "y", "features": []} | keywords)

    return load_sql
