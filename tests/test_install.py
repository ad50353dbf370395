"""The wheel holds all that nbbench needs, and ``make`` picks the extras that fit."""

import hashlib
import json
import os
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import nbbench

ROOT = Path(__file__).parents[1]
CELL = """%%nbbench saxpy -a n=[64,128] --backend cpu --csv saxpy.csv
__global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}
"""
SESSION = f"""
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for cell in "%load_ext nbbench", {CELL!r}:
    shell.run_cell(cell).raise_error()
print(sys.modules["nbbench"].__file__)
"""


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if "__pycache__" not in path.parts}


def test_wheel_holds_every_file_of_the_package(installed):
    shipped = files_in(installed / "nbbench")
    assert shipped == files_in(ROOT / "nbbench")
    assert {path.suffix for path in shipped} >= {".py", ".cu", ".h", ".css", ".typed"}


def test_wheel_holds_the_extension_under_an_address_that_changes_with_it(installed):
    folder = installed / "share" / "jupyter" / "labextensions" / "nbbench"
    assert files_in(folder) == files_in(ROOT / "labextension")
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("static/*.js"))))
    package = json.loads((folder / "package.json").read_text())
    assert package["jupyterlab"]["_build"]["load"] == f"static/remoteEntry.js?v={digest.hexdigest()[:12]}"


def test_wheel_has_its_command(installed):
    [entry_points] = installed.glob("nbbench-*.dist-info/entry_points.txt")
    assert "nbbench = nbbench._cli.main:main" in entry_points.read_text()


def test_version_tells_commits_apart_in_a_clone_and_in_its_wheel(tmp_path):
    pytest.importorskip("hatch_vcs", reason="needs hatch-vcs")
    shutil.copytree(ROOT / "nbbench", "nbbench", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, name)

    def output(*command):
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    of_wheel = sys.executable, "-m", "hatchling", "version"
    assert output(*of_wheel) == "0.2.dev0"
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    output(*git, "init")
    output(*git, "add", ".")
    for _ in range(2):
        output(*git, "commit", "--allow-empty", "--message", "Change")
        commit = "+g" + output(*git, "rev-parse", "HEAD")[:7]
        assert commit in output(*of_wheel)
        assert commit in output(sys.executable, "-m", "nbbench", "--version")


def test_wheel_runs_a_cell_outside_the_checkout(installed, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(installed), "IPYTHONDIR": str(tmp_path)}
    environment["NBBENCH_CACHE_DIR"] = str(tmp_path / "cache")
    done = subprocess.run([sys.executable, "-c", SESSION], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert Path(done.stdout.splitlines()[-1]).is_relative_to(installed)
    assert nbbench.load("saxpy.csv").status.tolist() == ["ok", "ok"]


@pytest.mark.parametrize(
    ("purpose", "driver", "platform", "expected"),
    [
        ("lab", 0, "linux", ["lab"]),
        ("lab", 11, "linux", ["lab"]),
        ("lab", 12, "linux", ["lab", "cu12"]),
        ("lab", 14, "linux", ["lab", "cu13"]),
        ("dev", 13, "linux", ["dev", "cu13", "nvcc"]),
        ("dev", 0, "linux", ["dev", "nvrtc", "nvcc"]),
        ("dev", 0, "darwin", ["dev"]),
    ],
)
def test_make_picks_declared_extras_from_the_driver(purpose, driver, platform, expected):
    extras = runpy.run_path(str(ROOT / "scripts" / "environment.py"))["extras"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert extras(purpose, driver, platform) == expected
    assert set(expected) <= project["optional-dependencies"].keys()


@pytest.mark.parametrize(
    ("cards", "extra"),
    [([(6, 1)], "cu12"), ([(9, 0), (7, 0)], "cu12"), ([(7, 5)], "cu13"), ([(12, 0)], "cu13")],
)
def test_make_picks_cuda_12_for_an_old_card_under_a_new_driver(cards, extra):
    extras = runpy.run_path(str(ROOT / "scripts" / "environment.py"))["extras"]
    assert extras("lab", 13, "linux", cards) == ["lab", extra]


WITHOUT_DLINFO = """
import ctypes

def find(library, name, find=ctypes.CDLL.__getitem__):
    return find(library, "hidden" if name == "dlinfo" else name)

ctypes.CDLL.__getitem__ = find
"""


def test_cpu_backend_works_where_the_c_library_has_no_dlinfo_as_on_macos(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_DLINFO)
    path = os.pathsep.join([str(tmp_path), *sys.path])
    environment = os.environ | {"PYTHONPATH": path, "IPYTHONDIR": str(tmp_path)}
    for arguments in (["-c", SESSION], ["-m", "nbbench", "doctor"]):
        done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert nbbench.load("saxpy.csv").status.tolist() == ["ok", "ok"]
