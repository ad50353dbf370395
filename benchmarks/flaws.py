"""Kernels with one planted flaw each, and what the first piece of advice makes of them.

Both forms are held to one reference. Where the advice is to store an array otherwise, the mended form gets
or leaves it that way, and the conversion is not timed.
"""

import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import nbbench

KERNEL = """__global__ void k(const float* x, const float4* v, const int8_t* bytes, const int* at, float* y) {
    const int t = threadIdx.x, i = blockIdx.x * 256 + t, n = gridDim.x * 256; float sum = 0;
    BEFORE
    STATEMENT
}
"""
FLAWED_LINE = 4
REPEAT = "for (int r = 0; r < 32; ++r)"
LONG = "for (int r = 0; r < 999; ++r)"
SHARED_ROWS = (
    "__shared__ float rows[256][33]; "
    f"{REPEAT} rows[r * 8 + t / 32][t % 32] = x[blockIdx.x * 8192 + r * 256 + t]; __syncthreads();"
)
LONG_LOOP = f"{LONG} sum += tile[0][(t + r) % 2048];"
TOTAL = "for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d); if (t % 32 == 0) y[i / 32] = sum;"


class Flaw(NamedTuple):
    kind: str
    factor: float | None
    statement: str
    # From the arrays `x`, `v`, `bytes` and `at`, and from `i` and `t`, which have an element for each thread.
    expected: Callable
    # Pairs of the text that the advice replaces, and the new text. A padding is read from the advice itself.
    edits: tuple[str, ...] = ()
    # The arrays that the mended form holds otherwise, `y` among them.
    stored: Callable = lambda a: {}
    before: str = ""
    # What counts of the result.
    key: Callable | None = None


def tile(rows, width, kind="float"):
    return (
        f"__shared__ {kind} tile[{rows}][{width} + PADDING / sizeof({kind})]; "
        f"for (int j = t; j < {rows * width}; j += 256) tile[j / {width}][j % {width}] = x[j]; "
        "__syncthreads();"
    )


def summed(term, count=32):
    return lambda a: sum(term(a, r).astype("float64") for r in range(count))


FLAWS = {
    "a column for each thread": Flaw(
        "uncoalesced",
        8,
        "y[i * 32] = x[i];",
        lambda a: a.x[a.i, None] * (a.i[:32] == 0),
        ("i * 32", "i"),
        lambda a: {"y": a.y.T},
    ),
    "every other element": Flaw(
        "uncoalesced",
        2,
        f"{REPEAT} sum += x[2 * i + 64 * r]; y[i] = sum;",
        summed(lambda a, r: a.x[2 * a.i + 64 * r]),
        ("2 * i + 64 * r", "i + 32 * r"),
        lambda a: {"x": a.x[::2]},
    ),
    "a run for each thread": Flaw(
        "uncoalesced",
        8,
        f"{REPEAT} sum += x[i * 32 + r]; y[i] = sum;",
        summed(lambda a, r: a.x[a.i * 32 + r]),
        (f"{REPEAT} sum += x[i * 32 + r]", f"{SHARED_ROWS} {REPEAT} sum += rows[t][r]"),
    ),
    "an array of structs": Flaw(
        "uncoalesced",
        4,
        f"{REPEAT} sum += v[i + 32 * r].x; y[i] = sum;",
        summed(lambda a, r: a.v[a.i + 32 * r, 0]),
        ("v[i + 32 * r].x", "x[i + 32 * r]"),
        lambda a: {"x": a.v[:, 0]},
    ),
    "a gather": Flaw(
        "uncoalesced",
        8,
        f"{REPEAT} sum += fabsf(x[at[r * n + i]]); {TOTAL}",
        lambda a: abs(a.x[a.at]).reshape(32, -1, 32).sum((0, 2)),
        stored=lambda a: {"at": a.xp.sort(a.at)},
        key=lambda y: y.sum(),
    ),
    "bytes far apart": Flaw(
        "uncoalesced",
        4,
        f"int whole = 0; {REPEAT} whole += bytes[4 * i + 128 * r]; y[i] = whole;",
        summed(lambda a, r: a.bytes[4 * a.i + 128 * r]),
        ("4 * i + 128 * r", "i + 32 * r"),
        lambda a: {"bytes": a.bytes[::4]},
    ),
    "a flaw after a long loop": Flaw(
        "uncoalesced",
        8,
        f"{LONG_LOOP} {LONG} sum += x[i * 32 + r % 32]; y[i] = sum;",
        summed(lambda a, r: a.x[(a.t + r) % 2048] + a.x[a.i * 32 + r % 32], 999),
        (f"{LONG} sum += x[i * 32 + r % 32]", f"{SHARED_ROWS} {LONG} sum += rows[t][r % 32]"),
        before=tile(1, 2048),
    ),
    "a tile's column": Flaw(
        "bank-conflict",
        32,
        f"{REPEAT} sum += tile[t % 32][r * 7 % 32]; y[i] = sum;",
        summed(lambda a, r: a.x[a.t % 32 * 32 + r]),
        before=tile(32, 32),
    ),
    "a stride of two": Flaw(
        "bank-conflict",
        2,
        f"{REPEAT} sum += tile[t + r][0]; y[i] = sum;",
        summed(lambda a, r: a.x[2 * (a.t + r)]),
        before=tile(288, 2),
    ),
    "doubles": Flaw(
        "bank-conflict",
        2,
        f"double wide = 0; {REPEAT} wide += tile[t + r][0]; y[i] = wide;",
        summed(lambda a, r: a.x[2 * (a.t + r)]),
        before=tile(288, 2, "double"),
    ),
    "a store to a column": Flaw(
        "bank-conflict",
        32,
        "tile[t % 32][t / 32] = x[i]; __syncthreads(); y[i] = tile[t / 32][t % 32];",
        lambda a: a.xp.where(a.t % 32 < 8, a.x[a.i - a.t + a.t % 32 * 32 + a.t // 32], a.x[a.t]),
        before=tile(32, 32),
    ),
    "words that the compiler joins": Flaw(
        "bank-conflict",
        2,
        f"{REPEAT} for (int j = 0; j < 4; ++j) sum += tile[(t + r) % 256][j]; y[i] = sum;",
        summed(lambda a, r: a.x[(a.t + r // 4) % 256 * 8 + r % 4], 128),
        before=tile(256, 8),
    ),
    "one thread in eight": Flaw(
        "divergence",
        8,
        f"if (t % 8 == 0) {{ {REPEAT} sum += tile[r][t / 8]; y[blockIdx.x * 32 + t / 8] = sum; }}",
        summed(lambda a, r: a.x[32 * r + a.t[::8] // 8]),
        ("t % 8 == 0", "t < 32", "t / 8", "t"),
        before=tile(32, 32),
    ),
    "a race": Flaw(
        "race",
        None,
        "y[0] += bytes[i] > 0;",
        lambda a: (a.bytes[a.i] > 0).sum(keepdims=True),
        ("y[0] += bytes[i] > 0", "atomicAdd(y, float(bytes[i] > 0))"),
    ),
    "an overrun": Flaw(
        "out-of-bounds",
        None,
        "y[i] = x[i - 1];",
        lambda a: a.x[a.i - 1] * (a.i > 0),
        ("x[i - 1]", "i ? x[i - 1] : 0"),
    ),
}


def measured(name, blocks, advice=None, **options):
    """Run the flawed form, or with the text of its `advice`, the mended one."""
    flaw, is_mended = FLAWS[name], advice is not None
    statement = flaw.statement
    for old, new in zip(flaw.edits[::2], flaw.edits[1::2], strict=True) if is_mended else ():
        statement = statement.replace(old, new)
    padding = re.search(r"[Pp]ad each row by (\d+) bytes", advice or "")
    before = flaw.before.replace("PADDING", padding[1] if padding else "0")

    def setup(state):
        threads = blocks * 256
        size, i = 32 * threads, state.xp.arange(threads)
        arrays = {
            "x": state.randn(size),
            "v": state.randn(2 * threads, 4),
            "bytes": state.randint(-100, 100, size, dtype="int8"),
            "at": state.randint(0, size, size),
        }
        known = SimpleNamespace(**arrays, i=i, t=i % 256, xp=state.xp)
        arrays["y"] = known.y = flaw.expected(known)
        if is_mended:
            arrays |= {name: state.asarray(array) for name, array in flaw.stored(known).items()}
        y = state.zeros(*arrays["y"].shape)
        state.expect(y, arrays["y"], key=flaw.key)
        state.bind(**arrays | {"y": y}, grid=blocks, block=256)

    source = KERNEL.replace("BEFORE", before).replace("STATEMENT", statement)
    bench = nbbench.Benchmark(name, source, setup=setup, no_journal=True, no_batch=True, **options)
    bench.run()
    return bench
