import duckdb
import pytest

from kinscore.loading import load


@pytest.fixture
def load_sql(tmp_path):
    """Load nodes and edges from two queries. Keys of the edges other than their source go in ``link``."""
    database = tmp_path / "empty.duckdb"
    duckdb.connect(database).close()

    def load_sql(nodes, edges=None, link=None, **keywords):
        sources = {"nodes": {"database": database, "sql": nodes}}
        if edges:
            sources["edges"] = {"database": database, "sql": edges} | (link or {})
        return load(**sources, **{"target": "y", "features": []} | keywords)

    return load_sql
