"""What the panel shows only on a GPU, in a real Jupyter kernel."""

import html
import re

import pytest
from jupyter_kernel import Kernel
from kernels import SCALE, SCALE_SETUP, cell

pytestmark = pytest.mark.gpu


def spin(name, cycles):
    loop = f"for (long long start = clock64(); clock64() - start < {cycles};) {{}}"
    return f"__global__ void {name}() {{ {loop} }}\n"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("gpu"), NBBENCH_BACKEND="cuda") as kernel:
        kernel.run("%load_ext nbbench")
        yield kernel


def shown(kernel):
    """Return the text of the live panel and of the saved output, with a bar between elements."""
    pages = kernel.panel_html(), kernel.static_output["text/html"]
    return [
        html.unescape(re.sub(r"(<style>.*?</style>|<[^>]*>)+", "|", each, flags=re.DOTALL)) for each in pages
    ]


def open_tab(kernel, index, words):
    kernel.finish(kernel.change(kernel.widget("TabModel")[0], selected_index=index))
    kernel.wait_until(lambda: words in shown(kernel)[0], words)


def test_verdict_marks(kernel):
    source = spin("base", 200_000) + spin("twin", 200_000) + spin("quick", 100_000) + spin("slow", 400_000)
    kernel.run(cell("b", source, "grid = block = 1"))
    for text in shown(kernel):
        assert re.search(r"\|twin\|[^|]*\|[^|]*\|(1\.00|0\.99\d)× =\|", text)
        assert re.search(r"\|quick\|[^|]*\|[^|]*\|(1\.9\d|2\.00)× ▲\|", text)
        assert re.search(r"\|slow\|[^|]*\|[^|]*\|0\.50\d× ▼\|", text)


def test_sentence_after_an_edit(kernel):
    for cycles in (400_000, 200_000):
        kernel.run(cell("b", spin("edited", cycles), "grid = block = 1"))
    for text in shown(kernel):
        assert re.search(r"edited: (1\.9\d|2\.0\d)x faster than the previous revision", text)


def test_share_of_peak_and_roofline_ceilings(kernel):
    kernel.run(cell("b -a n=2^25", SCALE, SCALE_SETUP + "throughput(bytes=8 * n, flops=n)"))
    bandwidth, rate = kernel.value(
        "[getattr(__import__('nbbench').devices()[0], f'peak_{each}_per_s') for each in ('bytes', 'flops')]"
    )
    share = 100 * 8 * 2**25 / kernel.value("b.df.time_s[0]") / bandwidth
    assert 20 < share < 100
    assert all("|Of peak|" in text and f"B/s|{share:.1f}%|" in text for text in shown(kernel))
    share = 100 * 2**25 / kernel.value("b.df.time_s[0]") / rate
    assert all(f"FLOP/s|{share:#.3g}% of float32|" in text for text in shown(kernel))

    identity, plot = kernel.widget("DropdownModel", description="Plot")
    chosen = kernel.change(identity, index=plot["_options_labels"].index("Roofline"))
    kernel.wait_until(lambda: kernel.static_output_updated > chosen.started, "the roofline")
    assert "Arithmetic rate: " in kernel.panel_html()
    roof = kernel.value("b.plot(kind='roofline').axes[0].lines[0].get_xydata().tolist()")
    assert [y for _, y in roof] == pytest.approx([min(bandwidth * x, rate) for x, _ in roof])
    assert roof[0][1] < roof[-1][1] == pytest.approx(rate)


def test_compile_error_shows_once_with_its_line(kernel):
    failed = kernel.finish(kernel.submit(cell("b -a n=[1,2]", "\n" + SCALE.replace("a * x", "misspelt * x"))))
    assert failed.traceback[0].startswith('CompileError: line 3: error: identifier "misspelt" is undefined')
    assert "misspelt" not in "".join(shown(kernel))
    assert not kernel.widgets


def test_printf_and_the_compilers_log_belong_to_the_chosen_kernel_and_state(kernel):
    source = """
    static_assert(TILE != 64, "too wide");
    __global__ void first() { printf("first has %d\\n", TILE); }
    __global__ void second() { printf("second has %d\\n", TILE); }
    """
    kernel.run(cell("b -D TILE=[8,32,64]", source + "\n", "grid = block = 1"))
    assert all("too wide" in text and "[second at TILE=8]\nsecond has 8" in text for text in shown(kernel))
    open_tab(kernel, 2, "Output of first at TILE = 8|first has 8|")
    for description in ("Kernel", "TILE"):
        kernel.finish(kernel.change(kernel.widget("DropdownModel", description=description)[0], index=1))
    open_tab(kernel, 2, "Output of second at TILE = 32|second has 32|")
    open_tab(kernel, 1, "Compiler log of second at TILE = 32")
    assert re.findall(r"Compiling entry function '(\w+)'", shown(kernel)[0]) == ["_Z6secondv"]
    open_tab(kernel, 4, "SASS of second at TILE = 32|// second, sm_")
