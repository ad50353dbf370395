"""Read a user's text file."""

import os
from pathlib import Path

from bs4 import UnicodeDammit

from nbbench._model.errors import InputError


def read_text(path: str | os.PathLike[str]) -> str:
    """Decode a file by its byte-order mark, else as UTF-8, else as Windows writes Western text."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
