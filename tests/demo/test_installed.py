"""``kinscore demo``, installed outside the checkout. The dependencies are borrowed from the tests' environment."""

import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import duckdb
import pytest

pytestmark = pytest.mark.deployed

ROOT = Path(__file__).resolve().parents[2]


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(requirement, folder):
    """Install kinscore alone into a new environment, and return its command."""
    venv.create(folder, symlinks=True)
    # A folder named in a .pth file has its own .pth files ignored, so the checkout stays out of reach.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python = folder / "bin" / "python"
    flags = "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", "--no-cache-dir", "--no-compile"
    call(python, "-m", "pip", "install", *flags, requirement)
    assert call(python, "-c", "import kinscore; print(kinscore.__file__)", cwd=folder).startswith(str(packages))
    # The kernels that are compiled already. Numba takes one only if its source is the same.
    for kernel in (ROOT / "src").rglob("*.nb[ic]"):
        copy = packages / kernel.relative_to(ROOT / "src")
        if copy.parent.parent.is_dir():
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(kernel, copy)
    return folder / "bin" / "kinscore"


def lowest_lift(output):
    return float(re.search(r"Lift over the graph-blind model: .*95% interval (\S+)% to", output)[1])


def report_of(output):
    return Path(re.search(r"report is (.*)", output)[1])


def from_a_wheel(folder):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {re.split("[/-]", name)[0] for name in archive.namelist()} == {"kinscore"}
    return install(wheel, folder / "env")


def from_a_git_url(folder):
    # A commit of the files as they are now, made outside the checkout's own repository.
    repository = folder / "kinscore.git"
    call("git", "init", "--bare", repository)
    git = "git", f"--git-dir={repository}", f"--work-tree={ROOT}"
    call(*git, "add", "--all")
    call(*git, "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--no-gpg-sign", "-m", "now")
    return install(f"git+{repository.as_uri()}", folder / "env")


def installed_files(command):
    (package,) = command.parents[1].glob("lib/*/site-packages/kinscore")
    files = (file for file in package.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(package): file.read_bytes() for file in files}


def test_the_churn_demo_runs_from_a_wheel_and_leaves_a_real_airflow_alone_and_a_git_url_installs_the_same(tmp_path):
    here, real = tmp_path / "my demo", tmp_path / "real"
    here.mkdir()
    env = os.environ | {"AIRFLOW_HOME": str(real), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{real}.db"}
    command, from_git = from_a_wheel(tmp_path / "wheel"), from_a_git_url(tmp_path / "git")
    output = call(command, "demo", cwd=here, env=env)

    warehouse = here / "kinscore-demo" / "warehouse.duckdb"
    with duckdb.connect(warehouse, read_only=True) as connection:
        ((top,),) = connection.sql("SELECT customer_id FROM ml.churn_scores WHERE rank = 1").fetchall()
    assert "scores were published" in report_of(output).read_text()
    assert all(text in output for text in ("generated", "rows follow their neighbours", f" {top} ", warehouse.name))
    assert lowest_lift(output) > 5
    assert not list(tmp_path.glob("real*"))
    assert installed_files(from_git) == installed_files(command) != {}
    assert call(from_git, "--help") == call(command, "--help")
