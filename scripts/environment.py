"""Create .venv and install the project into it, with the CuPy that fits this machine.

Usage: python scripts/environment.py lab|dev

It needs only the standard library, and does nothing if the environment is up to date.
"""

import ctypes
import hashlib
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
OLDEST_PYTHON = (3, 11)
OLDEST_FOR_CUDA_13 = (7, 5)
# Two builds of CuPy overwrite each other's files.
OTHER_CUPY = {"cu12": "cupy-cuda13x", "cu13": "cupy-cuda12x", "nvrtc": "cupy-cuda12x"}
# For the tests of the panel. Each set goes into a folder of .venv/older, to be put before the usual packages.
LINE_NUMBERS = '{"@jupyterlab/notebook-extension:tracker": {"codeCellConfig": {"lineNumbers": true}}}'
OLDER_PACKAGES = {
    "ipykernel-7.0": ["ipykernel==7.0.1", "nest-asyncio"],
    "ipywidgets-7": ["ipywidgets==7.8.5", "jupyterlab-widgets==1.1.11", "ipython-genutils"],
}


def driver_major():
    """Return the major CUDA version that the NVIDIA driver supports, or 0 without a driver."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return 0
    return version.value // 1000


def capabilities():
    """List each card's compute capability, such as (7, 5). This needs the driver."""
    library = ctypes.CDLL("libcuda.so.1")
    count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    library.cuInit(0)
    library.cuDeviceGetCount(ctypes.byref(count))
    found = []
    for index in range(count.value):
        library.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), index)
        found.append((major.value, minor.value))
    return found


def extras(purpose, driver, platform, cards=()):
    """Return the extras to install. Without a GPU, the tests still compile with NVRTC and nvcc."""
    if driver >= 12 and any(card < OLDEST_FOR_CUDA_13 for card in cards):
        return [purpose, "cu12"]
    if driver >= 13 and purpose == "dev":
        return [purpose, "cu13", "nvcc"]
    if driver >= 12:
        return [purpose, f"cu{min(driver, 13)}"]
    return [purpose, "nvrtc", "nvcc"] if purpose == "dev" and platform == "linux" else [purpose]


def run(*command):
    if subprocess.run([str(word) for word in command], cwd=ROOT).returncode:
        sys.exit("Setting up .venv failed. Mend what the message above names, and try again.")


def create():
    if sys.platform == "win32":
        sys.exit("nbbench does not run on native Windows. Use WSL2.")
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("nbbench needs Python 3.11 or newer. Name one, such as: make lab PYTHON=python3.12")
    run(sys.executable, "-m", "venv", VENV)


def main(purpose):
    if not (PYTHON.exists() and (VENV / "bin" / "pip").exists()):
        create()
    driver = driver_major()
    chosen = extras(purpose, driver, sys.platform, capabilities() if driver else ())
    target = ".[{}]".format(",".join(chosen))
    # Even an editable install copies the JupyterLab extension.
    inputs = [ROOT / "pyproject.toml", ROOT / "labextension" / "package.json", Path(__file__)]
    wanted = hashlib.sha256(target.encode() + b"".join(path.read_bytes() for path in inputs)).hexdigest()
    stamp = VENV / f"installed-{purpose}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    other = OTHER_CUPY.get(chosen[-1])
    if other and any(VENV.glob(f"lib/*/site-packages/{other.replace('-', '_')}-*")):
        run(PYTHON, "-m", "pip", "uninstall", "--yes", other)
    print(f"Installing {target} into .venv", flush=True)
    run(PYTHON, "-m", "pip", "install", "--disable-pip-version-check", "--editable", target)
    if purpose == "dev":
        for name, packages in OLDER_PACKAGES.items():
            options = [
                "--disable-pip-version-check",
                "--no-deps",
                "--upgrade",
                "--target",
                VENV / "older" / name,
            ]
            run(PYTHON, "-m", "pip", "install", *options, *packages)
    # Messages name a cell's lines by their numbers.
    settings = VENV / "share" / "jupyter" / "lab" / "settings"
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "overrides.json").write_text(LINE_NUMBERS)
    stamp.write_text(wanted)


if __name__ == "__main__":
    if sys.argv[1:] not in (["lab"], ["dev"]):
        sys.exit(__doc__)
    main(sys.argv[1])
