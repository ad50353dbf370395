"""What this installation of nbbench and this machine offer."""

import os
import re
import shutil
import subprocess
import sysconfig
from functools import cache
from pathlib import Path, PurePath

from nbbench._model.errors import InputError

# Read now, since sysconfig imports a module for it, and so fails inside the worker's import hook.
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


@cache
def version() -> str:
    """Return nbbench's version, which names its commit."""
    # Imported late, since it takes longer than all else that ``import nbbench`` does.
    from importlib import metadata

    try:
        installed = metadata.version("nbbench")
    except metadata.PackageNotFoundError:
        installed = "0+not.installed"
    # An editable install has the version of the day on which it was made.
    commit = _commit_of_checkout()
    return f"{installed.partition('+')[0]}+g{commit}" if commit else installed


def _commit_of_checkout() -> str:
    root = Path(__file__).parents[2]
    if not ((root / ".git").exists() and shutil.which("git")):
        return ""
    describe = ["git", "describe", "--always", "--abbrev=9", "--exclude=*", "--dirty=.dirty"]
    return subprocess.run(describe, cwd=root, capture_output=True, text=True).stdout.strip()


def install_command(extra: str) -> str:
    """Return the command that installs one of nbbench's extras, wherever nbbench itself came from."""
    from importlib import metadata

    try:
        declared = metadata.requires("nbbench") or []
    except metadata.PackageNotFoundError:
        return f'pip install "/path/to/nbbench[{extra}]"'
    matches = (re.fullmatch(rf"""(.+?) *; extra == ["']{extra}["']""", each) for each in declared)
    return "pip install " + " ".join(f'"{match[1]}"' for match in matches if match)


@cache
def is_in_package(file: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)


@cache
def is_in_library(file: str) -> bool:
    """Tell whether a file belongs to an installed package or to Python itself, and so is not the user's."""
    return is_in_package(file) or PurePath(file).is_relative_to(_STANDARD_LIBRARY)


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise InputError("The working folder has been deleted. Change to another, as with %cd.") from None


def usable_cores() -> int:
    """Count the cores that this process may run on, which in a container are fewer than the machine's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
