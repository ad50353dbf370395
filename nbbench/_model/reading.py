"""Read a user's text file."""

import math
import os
from pathlib import Path

import charset_normalizer

from nbbench._model.errors import InputError

# The detector misjudges short texts, so a file that is valid in one of these is read as that.
_PREFERRED = ("utf_8", "cp1252")
_CANDIDATES = [*_PREFERRED, "utf_16", "utf_32", "cp932", "gb18030", "cp950", "cp949", "latin_1"]


def read_text(path: str | os.PathLike[str]) -> str:
    """Return a file's text, whichever common encoding it has."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_CANDIDATES, threshold=math.inf, preemptive_behaviour=False
    )
    return str(max(matches, key=lambda match: [name in match.could_be_from_charset for name in _PREFERRED]))
