"""Text as people save and paste it."""

import re

from nbbench._model.errors import InputError

_WIDE_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff\x00\x1a]")


def plain(text: str) -> str:
    """Replace the line ends and invisible characters that editors and web pages bring."""
    return _INVISIBLE.sub("", _WIDE_SPACES.sub(" ", re.sub("\r\n?", "\n", text)))


def storable(text: str) -> str:
    """Spell out each lone surrogate, which no file or font can hold."""
    return text.encode(errors="backslashreplace").decode()


def checked_text(text: str, role: str) -> str:
    """Return a name or a value, or refuse one that would not come back from a file as it is."""
    if storable(text) != text:
        raise InputError(f"{role} must be valid Unicode, but {shorten(ascii(text))} has a lone surrogate.")
    return text


def shorten(text: str, limit: int = 60) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def counted(count: int, noun: str) -> str:
    """Return "1 state" or "2 states"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
