"""Job files: YAML in which a name is never mistaken for something else."""

import re
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import yaml

from kinscore.errors import JobError

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
# Aliases let a small file stand for a huge or endless job, so these two count what they expand to.
MAX_VALUES = 100_000
MAX_CHARACTERS = 10_000_000

_TAG = "tag:yaml.org,2002:"


class _Extent(NamedTuple):
    values: int
    characters: int
    depth: int


class _Loader(yaml.SafeLoader):
    """Reads a bare word as text unless it is null, true, false or a number that prints back as it was written.

    YAML 1.1 would make ``no`` and ``on`` booleans, ``007`` the number 7 and ``2024-01-01`` a date. The job
    model converts text where it wants a number or a boolean.
    """

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._extents: dict[yaml.Node, _Extent] = {}
        self._depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Measure each part as it is read. Merging aliases with ``<<`` would already take exponential time."""
        event = self.peek_event()
        self._depth += 1
        _check(_Extent(0, 0, self._depth), event.start_mark)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if node not in self._extents:
            # An alias of a part that is not finished lies inside that part, and so expands without end.
            is_endless = isinstance(event, yaml.AliasEvent)
            self._extents[node] = _Extent(MAX_VALUES + 1, 0, 0) if is_endless else self._extent(node)
            _check(self._extents[node], event.start_mark)
        return node

    def _extent(self, node: yaml.Node) -> _Extent:
        if isinstance(node, yaml.ScalarNode):
            return _Extent(1, len(node.value), 1)
        pairs = node.value if isinstance(node, yaml.MappingNode) else [(None, item) for item in node.value]
        keys = sum(self._extents[key].characters for key, _ in pairs if key)
        inner = [self._extents[item] for _, item in pairs]
        return _Extent(
            1 + sum(each.values for each in inner),
            keys + sum(each.characters for each in inner),
            1 + max((each.depth for each in inner), default=0),
        )

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(None, None, "put a value that starts with {{ in quotes", key.start_mark)
            if key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f'the key "{key.value}" is given twice', key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def _check(extent: _Extent, mark: Any) -> None:
    limits = {"values": MAX_VALUES, "characters": MAX_CHARACTERS, "levels of nesting": MAX_DEPTH}
    for found, (unit, limit) in zip(extent, limits.items(), strict=True):
        if found > limit:
            problem = f"the job is over the limit of {limit:,} {unit}, with any aliases expanded. Simplify it"
            raise yaml.MarkedYAMLError(None, None, problem, mark)


for _kind, _pattern in {
    "null": "~|null|",
    "bool": "true|false|True|False",
    "int": "0|-?[1-9][0-9]{0,38}",
    "float": r"-?(0|[1-9][0-9]{0,6})\.([0-9]{0,3}[1-9]|0)",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(rf"(?:{_pattern})\Z"), None)


def read_job_file(path: str | Path) -> dict[str, Any]:
    """Return a job file's keys and values, unchecked and with any Jinja unrendered."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise JobError(f"Cannot read the job file {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise JobError(f"{path} is over the limit of 1 MiB for a job file. Is it the right file?")
    raw = read_yaml(content, path)
    if not isinstance(raw, dict):
        raise JobError(f"{path} must hold a mapping with the keys name, nodes, edges, target, features and output.")
    return raw


def read_yaml(content: bytes, path: str | Path) -> Any:
    """Return a part of a job. ``path`` is what a message calls it."""
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a credential.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise JobError(f"{path}{line}: {', '.join(filter(None, [error.context, error.problem]))}.") from None
    except (yaml.YAMLError, ValueError, KeyError):
        raise JobError(f"{path} cannot be read as YAML. Is it the right file, saved as UTF-8?") from None
