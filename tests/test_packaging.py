"""The tests' own environment has more packages than a user's, so a missing requirement would not otherwise show."""

import ast
import subprocess
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.warehouse import query, unlabelled

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = [
    line
    for name, lines in PROJECT["optional-dependencies"].items()
    if name not in ("test", "lint", "bench")
    for line in lines
]
# numba and pydantic each pin the exact versions of these that they work with.
COMPANIONS = {"llvmlite", "pydantic_core"}
distributions = cache(packages_distributions)


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def provided_by(lines):
    wanted = {canonicalize_name(Requirement(line).name) for line in lines}
    return {module for module, names in distributions().items() if wanted & set(map(canonicalize_name, names))}


def test_every_package_that_the_source_imports_is_required_or_in_a_users_extra():
    files = [file for folder in ("src", "operators", "plugin", "dags") for file in (ROOT / folder).rglob("*.py")]
    modules = {module.partition(".")[0] for file in files for module in imported_modules(file)}
    assert modules - sys.stdlib_module_names - provided_by(PROJECT["dependencies"] + EXTRAS) - COMPANIONS == {
        "kinscore"
    }


def test_a_job_runs_without_any_extra(job, tmp_path):
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job | {"model": "linear"}))
    absent = provided_by(EXTRAS) - provided_by(PROJECT["dependencies"])
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import kinscore.__main__"
    subprocess.run([sys.executable, "-c", code, "run", tmp_path / "job.yaml"], check=True)
    assert {"deltalake", "s3fs"} < absent
    assert query(job, "SELECT count(*) FROM scores") == [(unlabelled(job),)]


def test_the_lock_pins_every_requirement_and_names_no_address():
    text = (ROOT / "requirements.lock").read_text()
    assert "://" not in text
    pins = [Requirement(line) for line in text.splitlines() if not line.startswith("#")]
    locked = {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}
    for lines in PROJECT["dependencies"], *PROJECT["optional-dependencies"].values():
        for requirement in (each for each in map(Requirement, lines) if each.name != "kinscore"):
            assert requirement.specifier.contains(locked[canonicalize_name(requirement.name)]), requirement
