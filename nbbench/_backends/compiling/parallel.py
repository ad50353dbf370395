"""Compile several units at once. NVRTC gains nothing from threads, so this uses processes."""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from nbbench._backends.compiling.binary import Binary, Unit
from nbbench._backends.protocol import Compiler
from nbbench._model.errors import CompileError
from nbbench._model.program import Program

# Quicker compilations are not worth the start of a process.
_SLOW_COMPILE_S = 0.2


def compile_with_others(
    compiler: Compiler, program: Program, needed: Unit, others: Sequence[Unit]
) -> tuple[Binary, dict[Unit, Binary]]:
    """Compile `needed`, and `others` beside it if that proves slow. Others that fail are left out.

    Nothing is still compiling when this returns, so no sample is disturbed.
    """
    if not others:
        return compiler.compile(program, needed), {}
    with ThreadPoolExecutor(len(others) + 1) as threads:
        own = threads.submit(compiler.compile, program, needed)
        if wait([own], _SLOW_COMPILE_S).done:
            return own.result(), {}
        binaries = threads.map(lambda unit: _in_process(compiler, program, unit), others)
        return own.result(), {unit: binary for unit, binary in zip(others, binaries, strict=True) if binary}


def _in_process(compiler: Compiler, program: Program, unit: Unit) -> Binary | None:
    request = pickle.dumps((compiler, program, unit))
    # NumPy would start a thread per core in each process.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    answer = subprocess.run(
        [sys.executable, "-P", "-m", __name__], input=request, capture_output=True, env=environment
    )
    return None if answer.returncode else pickle.loads(answer.stdout)


def _serve() -> None:
    compiler, program, unit = pickle.load(sys.stdin.buffer)
    try:
        pickle.dump(compiler.compile(program, unit), sys.stdout.buffer)
    except CompileError:
        sys.exit(1)


if __name__ == "__main__":
    _serve()
