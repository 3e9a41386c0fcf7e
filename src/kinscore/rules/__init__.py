"""A fitted tree as rules that people can read, and as SQL that a database can run."""

from kinscore.rules.readable import ReadableTree, ReadsTree, one_tree

__all__ = ["ReadableTree", "ReadsTree", "one_tree"]
