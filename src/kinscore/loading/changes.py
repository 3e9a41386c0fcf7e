"""The words for what loading dropped, merged or read as something else."""

import logging
from collections.abc import Mapping

log = logging.getLogger(__name__)

CHANGES = {
    "null_id_edges": "Edges dropped for a NULL id",
    "unknown_id_edges": "Edges dropped for an unknown id",
    "crossing_edges": "Edges dropped for linking two segments",
    "self_loops": "Self-loops dropped",
    "zero_weight_edges": "Edges dropped for a weight of zero",
    "merged_edges": "Edges merged with another of the same pair",
    "candidates.null_id_edges": "Candidates dropped for a NULL id",
    "candidates.unknown_id_edges": "Candidates dropped for an unknown id",
    "candidates.self_loops": "Candidates dropped for having one id twice",
    "candidates.merged_edges": "Candidates merged with another of the same pair",
    "unknown_nodes": "Unknown ids kept as nodes without features",
    "nan_targets": "NaN targets read as unknown",
    "nan_features": "NaN feature values read as NULL",
}


def log_changes(counts: Mapping[str, int]) -> None:
    for name, change in CHANGES.items():
        if counts.get(name):
            log.info("%s: %s.", change, f"{counts[name]:,}")
