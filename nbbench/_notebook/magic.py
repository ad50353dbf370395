"""``%%nbbench``: parse, bind the variable, and hand over to the display."""

import inspect
from typing import Any

import traitlets.config
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand
from IPython.display import display as ipython_display

from nbbench._benchmark.interrupts import deferred_interrupts
from nbbench._model.errors import Interrupted, NbbenchError
from nbbench._model.options import SPECS, Options
from nbbench._notebook import display
from nbbench._syntax.cell import parse_cell, parser

_HELP = """Benchmark the CUDA kernels of this cell.

::

    %%nbbench saxpy -a n[pow2]=[16:24] -a block=[128,256,512]
    __global__ void saxpy(float a, const float* x, float* y, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = a * x[i] + y[i];
    }
    --- python
    a, x, y = 2.0, randn(n), randn(n)
    expect(y, a * x + y)
    throughput(bytes=3 * x.nbytes)

Parameters take the axis or the Python variable of the same name, and so do block, grid and
shared. The Python part is optional and runs once per state. For its built-ins, see
help(nbbench.State). The variable NAME gets a Benchmark, whose df holds the results.

Options may go on over the lines below the first. %config NBBench sets their defaults.
"""

_Defaults: Any = type(
    "_Defaults",
    (traitlets.config.Configurable,),
    {name: traitlets.Any(None, help=spec.help).tag(config=True) for name, spec in SPECS.items()},
)


@magics_class
class NBBench(Magics, _Defaults):  # type: ignore[misc]
    """The magic, and its defaults for ``%config``."""

    static = traitlets.Bool(False, help="show a plot and a table without widgets").tag(config=True)

    @traitlets.validate(*SPECS)  # type: ignore[untyped-decorator]
    def _check_default(self, proposal: Any) -> Any:
        Options().updated({proposal["trait"].name: proposal["value"]})
        return proposal["value"]

    @line_cell_magic  # type: ignore[untyped-decorator]
    @no_var_expand  # type: ignore[untyped-decorator]
    def nbbench(self, line: str, cell: str = "") -> None:
        """Run the cell. The full help is put together below."""
        try:
            self._run(line, cell)
        except (NbbenchError, Interrupted) as error:
            raise error.with_traceback(None) from None
        except KeyboardInterrupt:
            raise Interrupted("Interrupted before the sweep began.") from None

    def default_options(self) -> Options:
        return Options().updated({name: getattr(self, name) for name in SPECS})

    def _run(self, line: str, body: str) -> None:
        cell = parse_cell(line, body, self.shell.user_ns, self.default_options())
        benchmark = cell.benchmark()
        with deferred_interrupts():
            display.close_panel(benchmark.name)
            if cell.variable:
                self.shell.user_ns[cell.variable] = benchmark
            if cell.list_only:
                ipython_display(benchmark.states)
            elif cell.quiet:
                benchmark.run()
            else:
                display.run_and_show(benchmark, static=cell.static or self.static)
            if cell.explain and not cell.list_only:
                ipython_display(benchmark.explain())
            if cell.fuzz and not cell.list_only:
                ipython_display(benchmark.fuzz())
                cell.exports.write([benchmark])


NBBench.nbbench.__doc__ = inspect.cleandoc(_HELP) + "\n\n" + parser().format_help()


def register(shell: Any) -> NBBench:
    """Add the magic, unless a reload finds it there, with its defaults and panels."""
    if not isinstance(shell.magics_manager.registry.get("NBBench"), NBBench):
        shell.register_magics(NBBench)
        if not shell.custom_exceptions:  # IPython has room for only one such handler.
            shell.set_custom_exc((Interrupted,), display.show_interrupt)
    magics: NBBench = shell.magics_manager.registry["NBBench"]
    return magics
