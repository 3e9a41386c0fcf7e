"""The files at a path, as a source."""

import glob
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from kinscore.warehouse.connection import Connection
from kinscore.warehouse.csv.options import CsvFormat, is_csv
from kinscore.warehouse.csv.reader import Uses, csv_reader
from kinscore.warehouse.lakes.faults import lake_faults
from kinscore.warehouse.lakes.s3 import Access
from kinscore.warehouse.listing import Listing, list_files
from kinscore.warehouse.locations import is_s3, is_url, redact
from kinscore.warehouse.session import scratch
from kinscore.warehouse.source import Reader


def read_files(
    key: str, path: str, as_of: datetime, form: CsvFormat | None, uses: Uses | None, connection: Connection | None
) -> AbstractContextManager[Reader]:
    """Read a Delta table; or CSV if the source has options for it or all the files are named so; and else Parquet."""
    where = f"{key}.path: {redact(path)}"
    listing = list_files(where, path, connection)
    if not listing.is_delta:
        return _read_listed(key, listing, as_of, form, uses)
    faults = partial(lake_faults, where, connection)
    with faults():
        from kinscore.warehouse.lakes.delta import Delta
        from kinscore.warehouse.lakes.source import read_snapshot

        options = Access.of(connection).for_delta() if is_s3(path) else {}
        return read_snapshot(key, Delta(listing.files[0], options), faults, as_of)


@contextmanager
def _read_listed(
    key: str, listing: Listing, as_of: datetime, form: CsvFormat | None, uses: Uses | None
) -> Iterator[Reader]:
    store, files, single, _ = listing
    is_text = form or all(map(is_csv, files))
    size = Path(files[0]).stat().st_size if single and not (is_text or is_url(files[0])) else math.inf
    with scratch(key, size) as session:
        if is_text:
            yield csv_reader(session, key, listing, form or CsvFormat(), uses, as_of)
            return
        if is_url(files[0]):
            session.connection.register_filesystem(store)
        # By name, or the first file's types are forced on the rest. A lone file takes no columns from its folders.
        options = "hive_partitioning = false" if single else "union_by_name = true"
        values = {"files": [glob.escape(file) for file in files], "as_of": as_of}
        yield Reader(key, session, f"read_parquet($files, {options})", values)
