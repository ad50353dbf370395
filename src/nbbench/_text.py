"""Text as people save and paste it."""

import os
import re
from pathlib import Path

import charset_normalizer

from nbbench._errors import InputError

_WIDE_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff\x00\x1a]")


def read_text(path: str | os.PathLike[str], encodings: list[str] | None = None) -> str:
    """Read a text file in any of `encodings` (default: any at all)."""
    try:
        matches = charset_normalizer.from_bytes(Path(path).read_bytes(), 1, 1 << 20, 1.0, encodings)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    # The ranking favours prose, and would read UTF-8 code with non-breaking spaces as Chinese.
    utf8 = (match for match in matches if "utf_8" in match.could_be_from_charset and "\0" not in str(match))
    decoded = next(utf8, matches.best())
    if decoded is None:
        raise InputError(f"{path} is not a text file. Save it as UTF-8.")
    return str(decoded)


def plain(text: str) -> str:
    """Replace the line ends and invisible characters that editors and web pages bring."""
    return _INVISIBLE.sub("", _WIDE_SPACES.sub(" ", re.sub("\r\n?", "\n", text)))


def shorten(text: str, limit: int = 60) -> str:
    """Cut `text` to `limit` characters, marking the cut."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def counted(count: int, noun: str) -> str:
    """Return "1 state" or "2 states"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
