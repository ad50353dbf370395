"""Install nbbench beside Colab's versions of the packages, and run a quick part of the tests there.

Usage: python scripts/colab.py [PYTEST ARGUMENTS]

It fails if installing nbbench changes any package that was there.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv-colab"
PYTHON = VENV / "bin" / "python"
QUICK_TESTS = [
    "tests/backends/test_architectures.py",
    "tests/benchmark/test_benchmark.py",
    "tests/benchmark/test_surroundings.py",
    "tests/notebook/panel",
    "tests/notebook/test_without_threads.py",
    "tests/released",
    "tests/report",
    "tests/results/test_comparison.py",
    "tests/source/test_compiling.py",
    "tests/worker/checks/test_expectation.py",
]


def colabs_python():
    """Return Python 3.13 if there is one. Under pyenv, it runs only once it is chosen."""
    if shutil.which("python3.13"):
        command = ["python3.13", "-c", "import sys; print(sys.executable)"]
        found = subprocess.run(
            command, env=os.environ | {"PYENV_VERSION": "3.13"}, capture_output=True, text=True
        )
        if not found.returncode:
            return found.stdout.strip()
    print(f"There is no python3.13, which Colab has, so this uses Python {sys.version.split()[0]}.")
    return sys.executable


def pip(*arguments):
    command = [PYTHON, "-m", "pip", "--disable-pip-version-check", *arguments]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def installed():
    return set(pip("freeze", "--exclude", "nbbench").splitlines())


def main(pytest_arguments):
    if not PYTHON.exists():
        subprocess.run([colabs_python(), "-m", "venv", VENV], check=True)
    pip("install", "--no-compile", "--requirement", "scripts/colab-versions.txt")
    before = installed()
    pip("install", "--editable", ".")
    if changed := before - installed():
        sys.exit(f"Installing nbbench replaced {', '.join(sorted(changed))}.")
    # Colab has nvdisasm from a system toolkit.
    pip("install", "hypothesis", "pytest", "pytest-timeout", "pytest-xdist", "nvidia-cuda-nvdisasm")
    pytest = [
        PYTHON,
        "-m",
        "pytest",
        "-n",
        "2",
        "-q",
        "--disable-warnings",
        *(pytest_arguments or QUICK_TESTS),
    ]
    sys.exit(subprocess.run(pytest, cwd=ROOT).returncode)


if __name__ == "__main__":
    main(sys.argv[1:])
