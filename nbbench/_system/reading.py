"""Read a user's text file."""

import math
import os
from pathlib import Path

import charset_normalizer

from nbbench._model.errors import InputError

_WESTERN = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
# Among more candidates, a short table with one accent would be taken for Chinese.
_FOR_SOURCE = [*_WESTERN, "cp932", "gb18030", "cp950", "cp949"]


def read_text(path: str | os.PathLike[str], *, is_source: bool = False) -> str:
    """Return a file's text. Source code may also be in an East Asian encoding."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    matches = charset_normalizer.from_bytes(
        data,
        cp_isolation=_FOR_SOURCE if is_source else _WESTERN,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    # The best match comes first. But the detector misjudges short UTF-8 with symbols, so valid UTF-8 wins.
    return str(max(matches, key=lambda match: "utf_8" in match.could_be_from_charset))
