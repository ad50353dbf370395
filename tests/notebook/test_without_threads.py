"""On Colab and ipykernel 7.0, a thread's updates never reach the page. The controls must still work."""

import os

import pytest
from jupyter_kernel import Kernel

CELL = """
%%nbbench scale -a n[pow2]=[8:10] --backend cpu --timeout 0.01
__global__ void scale(float* y, int n) { y[0] = n; }
--- python
import time
print("setting up", n)
if n == 4096: time.sleep(1000)
grid = block = 1
"""


@pytest.fixture(params=["ipykernel 7.0", "Colab's module"])
def kernel(request, older, tmp_path, monkeypatch):
    if request.param == "ipykernel 7.0":
        monkeypatch.setenv("PYTHONPATH", str(older("ipykernel-7.0")), prepend=os.pathsep)
        start = "import ipykernel; assert ipykernel.version_info[:2] == (7, 0)"
    else:
        start = "import sys, types; sys.modules['google.colab'] = types.ModuleType('google.colab')"
    with Kernel(tmp_path) as kernel:
        for cell in (start, "%load_ext nbbench", CELL):
            kernel.run(cell)
        yield kernel


def test_controls_have_measured_and_drawn_by_the_time_that_their_callback_ends(kernel):
    callback = kernel.slide("n", 0, 1)
    assert callback.started < kernel.plotted < callback.ended
    assert "Measured 1 state" in kernel.panel_html()
    assert "2048" in kernel.static_output["text/plain"]

    tabs, _ = kernel.widget("TabModel")
    kernel.finish(kernel.change(tabs, selected_index=2))
    assert "Output of the set-up at n = 256" in kernel.panel_html()

    callback = kernel.start_sliding("n", 0, 1)
    kernel.wait_until(lambda: "0 of 1 state" in kernel.panel_html(), "the sweep")
    kernel.interrupt()
    kernel.finish(callback)
    assert "Stopped after 0 of 1 state" in kernel.panel_html()
    assert not callback.traceback
    assert kernel.value("list(scale.df.n)") == [256, 512, 1024, 2048]
