"""The examples in the README and the manual run, and the manual leaves nothing out."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import nbbench
from nbbench._model.job import BUILT_INS
from nbbench._model.standing import DOUBTFUL_CHECKS, FAILED_STATUSES
from nbbench._syntax.cell import parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- needs a GPU -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILL = """
__global__ void fill(float* y, int n) { y[threadIdx.x] = n; }
--- python
y, grid, block = empty(32), 1, 32
throughput(bytes=y.nbytes)
"""
# Cells that make what a page takes for granted.
GIVEN = {
    "panel": [
        "%%nbbench transpose -q -a n=[1,2]" + FILL,
        "%%nbbench -q -a n=1 -a BM=[1,2] -a BN=[1,2] --csv matmul.csv" + FILL + "summary('area', BM * BN)",
    ],
    "results": ["%%nbbench bench -q -a n=[1,2]" + FILL],
}
GIVEN_FILES = {"source": ROOT / "tests" / "programs" / "sdk_sample"}


class Example(NamedTuple):
    text: str
    is_command: bool
    needs_gpu: bool


class Failures(nbbench.Hooks):
    def __init__(self):
        self.found = []

    def row_finished(self, benchmark, row):
        if row["status"] in FAILED_STATUSES or row["check"] in DOUBTFUL_CHECKS:
            self.found.append(f"{benchmark.name}, {row['variant']}: {row['message']}")


def examples(page):
    for marker, language, text in BLOCK.findall(page.read_text()):
        if language == "python" or text.startswith(("%%nbbench", "%nbbench")):
            yield Example(text, False, bool(marker))
        elif language == "sh":
            commands = (line for line in text.splitlines() if line.startswith("nbbench "))
            yield from (Example(command, True, bool(marker)) for command in commands)


def run_command(text):
    command = [sys.executable, "-m", *shlex.split(text, comments=True)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, f"{text}\n{done.stdout}{done.stderr}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def missing_from(page, names):
    spans = re.findall(r"`([^`\n]+)`", BLOCK.sub("", (ROOT / "docs" / page).read_text()))
    return set(names) - set(re.findall(r"[\w-]+", " ".join(spans)))


@pytest.fixture
def failures():
    hooks = Failures()
    nbbench.add_hooks(hooks)
    yield hooks.found
    nbbench.remove_hooks(hooks)


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.stem)
def test_examples_run_and_no_row_fails(page, backend, shell, failures, tmp_path, monkeypatch):
    monkeypatch.setenv("NBBENCH_BACKEND", backend)
    if page.stem in GIVEN_FILES:
        shutil.copytree(GIVEN_FILES[page.stem], tmp_path, dirs_exist_ok=True)
    for cell in ["import nbbench", *GIVEN.get(page.stem, ())]:
        shell.run_cell(cell).raise_error()

    for example in examples(page):
        if example.needs_gpu and backend == "cpu":
            continue
        if "import torch" in example.text:
            pytest.importorskip("torch")
        if example.is_command:
            run_command(example.text)
        else:
            shell.run_cell(example.text).raise_error()
        assert not failures, example.text


def test_cell_page_names_every_option_and_built_in():
    assert not missing_from("cell.md", [*parser()._option_string_actions, *BUILT_INS])


def test_api_page_names_everything_public():
    members = [name for each in (nbbench.Benchmark, nbbench.Hooks) for name in vars(each) if name[0] != "_"]
    assert not missing_from("api.md", [*nbbench.__all__, *members])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", page.read_text()))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_readme_lists_every_page():
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()]
