"""What the tests of edits share."""

from kernels import elementwise

from nbbench._benchmark.benchmark import controller_of
from nbbench._notebook.static import plain_text
from nbbench._notebook.view import Rendering, Selection

HALVED = elementwise("scale", "y[i] = a * x[i]", condition="i < n / 2")
UNCHECKED = "x, y, a = randn(n), zeros(n), 2.0\n"


def change(bench):
    [row] = bench.compare_previous().to_dict("records")
    return row


def shown(bench):
    return plain_text(Rendering(controller_of(bench), Selection()))
