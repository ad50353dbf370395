"""Loading and saving results. Each format has a module of its own; this one touches the disk."""

import json
import os
import re
import shutil
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
from numpy.typing import NDArray

from nbbench._model.device import Device
from nbbench._model.errors import InputError
from nbbench._model.text import counted
from nbbench._results.formats import json_export, nvbench_csv, nvbench_json, own_csv, strict_json
from nbbench._results.formats.markdown import markdown
from nbbench._results.formats.sheet import find_sheet
from nbbench._results.journal.parsing import damaged_lines, is_journal, parse_run
from nbbench._results.journal.reading import history_frame
from nbbench._system.reading import read_text
from nbbench._system.scratch import scratch_folder

FilePath = str | os.PathLike[str]
Destination = FilePath | TextIO


def load(path: FilePath) -> pd.DataFrame:
    """Read results from a CSV or JSON file that nbbench or NVBench wrote, or from a journal's file.

    The format is told from the content. A CSV file may have been saved again by a
    spreadsheet, with another encoding, delimiter or decimal mark.

    Parameters
    ----------
    path : str or path-like
        The file. A leading ``~`` is the home folder.

    Returns
    -------
    pandas.DataFrame
        The columns of ``Benchmark.df``. Rows that NVBench measured have the ``revision``
        ``"nvbench"``, and their ``time_s`` includes the events' own cost. A journal's rows also
        have ``run_started``.

    Raises
    ------
    InputError
        If the file is missing, damaged or ambiguous. The message names the cause.

    Examples
    --------
    >>> nbbench.load("saxpy.csv").groupby("variant").time_s.min()  # doctest: +SKIP
    """
    source = _expanded(path)
    if source.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook. Save it as CSV, and load that.")
    # DOS tools end a file with Ctrl-Z, and an interrupted copy may leave NULs.
    text = read_text(source).rstrip("\x00\x1a")
    try:
        if is_journal(text):
            return _from_journal(text, source)
        return _from_json(text) if text.lstrip().startswith("{") else _from_csv(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_csv(df: pd.DataFrame, path: FilePath) -> None:
    text = own_csv.to_text(df)
    # Without a byte-order mark, Excel takes UTF-8 for the local code page.
    write_text(path, text if text.isascii() else "\ufeff" + text)


def write_markdown(df: pd.DataFrame, path: FilePath) -> None:
    write_text(path, markdown(df))


def write_json(
    df: pd.DataFrame,
    path: Destination,
    *,
    samples: Sequence[NDArray[Any]],
    devices: Sequence[Device],
    pow2_axes: Collection[str],
) -> None:
    """Save `df` as NVBench's JSON. `samples` holds the raw event times of each row."""
    text = strict_json.dumps(json_export.to_document(df, samples, devices, pow2_axes)) + "\n"
    if hasattr(path, "write"):
        path.write(text)
    else:
        write_text(path, text)


def _from_journal(text: str, path: Path) -> pd.DataFrame:
    lines = re.split(r"\r\n|\r|\n", text.strip())
    if damaged := damaged_lines(lines):
        count = counted(len(damaged), "damaged line")
        warnings.warn(f"{path}: left out {count}, the first at line {damaged[0]}.", stacklevel=3)
    return history_frame(filter(None, [parse_run(lines, path.name)]))


def _from_json(text: str) -> pd.DataFrame:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {error.lineno}, column {error.colno} is not valid JSON ({error.msg}). "
            "If the file was cut short, export it again."
        ) from None
    except (RecursionError, ValueError) as error:  # Such as a number of thousands of digits.
        raise InputError(f"this is not the JSON that nbbench or NVBench writes ({error}).") from None
    try:
        if json_export.SECTION in document:
            return json_export.from_document(document)
        return nvbench_json.from_document(document)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"this is not the JSON that nbbench or NVBench writes ({cause}).") from None


def _from_csv(text: str) -> pd.DataFrame:
    if sheet := find_sheet(text, own_csv.TELLING_COLUMNS):
        return own_csv.from_sheet(sheet)
    if sheet := find_sheet(text, nvbench_csv.TELLING_COLUMNS):
        return nvbench_csv.from_sheet(sheet)
    if not text.strip():
        raise InputError("the file is empty.")
    raise InputError(
        f"no line names the columns {', '.join(own_csv.TELLING_COLUMNS)} (nbbench's CSV) "
        f"or {', '.join(nvbench_csv.TELLING_COLUMNS)} (NVBench's). "
        "Results load from CSV, JSON or a journal only."
    )


def _expanded(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in os.fspath(path):
        raise InputError(f"Expected the path of a file, but got {path!r}.")
    try:
        return Path(path).expanduser()
    except RuntimeError:
        return Path(path)  # A name such as "~old.csv", which is nobody's home.


def write_text(path: FilePath, text: str) -> None:
    target = _expanded(path)
    content = text.encode(errors="backslashreplace")
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(content)  # A pipe or /dev/stdout must not be replaced.
        else:
            _replace(Path(os.path.realpath(target)), content)
    except FileNotFoundError:
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _replace(target: Path, content: bytes) -> None:
    """Leave either the old file or the whole new one, whatever interrupts the write."""
    with scratch_folder(target.parent) as folder:
        draft = folder / "draft"
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):
            shutil.copymode(target, draft)
        draft.replace(target)
