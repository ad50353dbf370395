"""One slip at a time in the manual's cells: the message is of the right kind, and its line is near."""

import random
import re
from pathlib import Path

import pytest

import nbbench
from nbbench._source import lexer

ROOT = Path(__file__).parents[2]
CELL = re.compile(r"(?<!GPU -->\n)^```\w*\n(%%nbbench.*?)^```$", re.MULTILINE | re.DOTALL)
SEPARATOR = "--- python\n"
PER_KIND = 8
NEAR = 2
CELLS = [
    text
    for page in sorted((ROOT / "docs").glob("*.md"))
    for text in CELL.findall(page.read_text())
    if "__global__" in text and SEPARATOR in text and not re.search(r"\$|nvcc|#include \"", text)
]


def planted(token, times):
    """Yield seeded cells in whose CUDA one `token` stands `times` times, each with the line of that."""
    places = []
    for text in CELLS:
        code = lexer.without_literals(lexer.without_comments(text[: text.index(SEPARATOR) + len(SEPARATOR)]))
        start = code.index("__global__")
        places += [(text, start + each.start()) for each in re.finditer(re.escape(token), code[start:])]
    for text, offset in random.Random(token).sample(places, min(PER_KIND, len(places))):
        yield text[:offset] + token * times + text[offset + len(token) :], text.count("\n", 0, offset) + 1


def message_for(run, text):
    with pytest.raises((nbbench.CompileError, nbbench.InputError)) as caught:
        run(text)
    return str(caught.value)


def first_line_in(message):
    return int(re.search(r"line (\d+)", message)[1])


@pytest.mark.parametrize("times", [0, 2])
@pytest.mark.parametrize("brace", "{}")
def test_brace_is_named_with_a_line_of_its_block(run_cpu_cell, brace, times):
    for text, line in planted(brace, times):
        message = message_for(run_cpu_cell, text)
        assert re.match(r"line \d+: (this [{}]|a \{ is missing)", message), f"{text}\n{message}"
        # Without its end, a block can only be named by its start.
        lines, named = text.split("\n"), first_line_in(message)
        is_start = (brace, times) == ("}", 0) and named <= line and "{" in lines[named - 1]
        assert is_start or abs(named - line) <= NEAR, f"{text}\n{message}"


@pytest.mark.parametrize(
    ("token", "times"), [*((each, times) for each in "()[]" for times in (0, 2)), (";", 0)]
)
def test_bracket_or_semicolon_gets_a_line_nearby_and_python_is_not_blamed(run_cpu_cell, token, times):
    for text, line in planted(token, times):
        message = message_for(run_cpu_cell, text)
        assert "Python" not in message, f"{text}\n{message}"
        assert abs(first_line_in(message) - line) <= NEAR, f"{text}\n{message}"


@pytest.mark.parametrize("times", [0, 2])
def test_separator_is_named(run_cpu_cell, times):
    for text, line in planted(SEPARATOR, times):
        message = message_for(run_cpu_cell, text)
        assert "--- python" in message, f"{text}\n{message}"
        assert abs(first_line_in(message) - line) <= NEAR, f"{text}\n{message}"


@pytest.mark.parametrize(
    ("statement", "wording"),
    [
        ("y[0] = 1\ny[1] = 2;", 'line 4: error: expected a ";"'),
        ("y[0] = (1 + 2;", 'line 3: error: expected a ")"'),
        ("y[0 = 1;", 'line 3: error: expected a "]"'),
        ("y[threadidx.x] = 1;", 'line 3: error: identifier "threadidx" is undefined'),
        ("for (int i = 0; i < 2; ++i)\n    y[i] = 1;\n}\ny[2] = 0;", "line 3: a { is missing here"),
    ],
)
def test_slip_has_nvrtcs_wording_on_both_backends(run_cell, statement, wording):
    pytest.importorskip("nbbench._backends.cuda.nvrtc", exc_type=ImportError)
    body = statement.replace("\n", "\n    ")
    assert wording in message_for(run_cell, f"%%nbbench\n__global__ void k(int* y) {{\n    {body}\n}}\n")
