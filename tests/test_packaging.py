"""The tests' own environment has more packages than a user's, so a missing requirement would not otherwise show."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# numba and pydantic each pin the exact versions of these that they work with.
COMPANIONS = {"llvmlite", "pydantic_core"}


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def test_every_package_that_the_source_imports_is_required():
    files = [file for folder in ("src", "operators", "plugin", "dags") for file in (ROOT / folder).rglob("*.py")]
    modules = {module.partition(".")[0] for file in files for module in imported_modules(file)}
    required = {canonicalize_name(Requirement(line).name) for line in PROJECT["dependencies"]}
    provided = {
        module for module, names in packages_distributions().items() if required & set(map(canonicalize_name, names))
    }
    assert modules - sys.stdlib_module_names - provided - COMPANIONS == {"kinscore"}


def test_the_lock_pins_every_requirement_and_names_no_address():
    text = (ROOT / "requirements.lock").read_text()
    assert "://" not in text
    pins = [Requirement(line) for line in text.splitlines() if not line.startswith("#")]
    locked = {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}
    for lines in PROJECT["dependencies"], *PROJECT["optional-dependencies"].values():
        for requirement in map(Requirement, lines):
            assert requirement.specifier.contains(locked[canonicalize_name(requirement.name)]), requirement
