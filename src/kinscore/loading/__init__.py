"""From a job's sources to a dataset, and from its output to a sink.

Ids, duplicates, loops and NULLs are resolved here, once. Nothing downstream checks again.
"""

from kinscore.loading.dataset import load, load_dataset
from kinscore.loading.places import open_output

__all__ = ["load", "load_dataset", "open_output"]
