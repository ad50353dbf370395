"""Small kernels that many tests share."""

from nbbench._benchmark.benchmark import controller_of

INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"


def elementwise(name, body, parameters="const float* x, float* y, float a, int n", condition="i < n"):
    return f"__global__ void {name}({parameters}) {{ {INDEX} if ({condition}) {{ {body}; }} }}\n"


SCALE = elementwise("scale", "y[i] = a * x[i]")
SCALE_SETUP = "x, y, a = rand(n), empty(n), 2.0\nexpect(y, x + x)\n"
SPIN = """
__global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}
"""
ONE_THREAD = "grid = block = 1\n"


def cell(options, cuda, python=""):
    return f"%%nbbench {options}\n{cuda}" + (f"--- python\n{python}\n" if python else "")


def by_variant(bench, column="status"):
    return bench.df.set_index("variant")[column].to_dict()


def only_row(bench):
    [row] = bench.df.to_dict("records")
    return row


def details(bench):
    return controller_of(bench).measurements.details


def printed(bench):
    return controller_of(bench).measurements.printed.text()


def notes(bench):
    return " ".join(controller_of(bench).measurements.note_texts)


def kinds(bench):
    """The kinds of the notes on the whole benchmark."""
    return [note.kind for note in controller_of(bench).measurements.notes]


def row_kinds(bench):
    """The kinds of each row's own notes."""
    return [[note.kind for note in each.result.notes] for each in controller_of(bench).measurements.entries()]


def checks(bench):
    return by_variant(bench, "check")
