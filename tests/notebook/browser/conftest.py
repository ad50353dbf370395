"""A server and a browser for each file of tests, and a notebook for each test."""

import importlib.util

import pytest

if not all(map(importlib.util.find_spec, ["playwright", "jupyterlab"])):
    collect_ignore_glob = ["*.py"]


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    """Return a function like `running_lab`, which takes no folder."""
    from headless_lab import CHROMIUM, running_lab

    if CHROMIUM is None:
        pytest.skip("needs Chromium on PATH, or its path in CHROMIUM")
    return lambda *arguments, **keywords: running_lab(tmp_path_factory.mktemp("lab"), *arguments, **keywords)


@pytest.fixture(scope="module")
def lab(serve):
    with serve() as lab:
        yield lab


@pytest.fixture
def tab(lab, request):
    from browser import Tab

    yield Tab(lab, request.node.name)
    for context in lab.browser.contexts:
        context.close()
