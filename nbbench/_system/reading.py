"""Read a user's text file."""

import os
from pathlib import Path

from nbbench._model.errors import InputError

_MOST_BYTES = 1 << 30


def read_text(path: str | os.PathLike[str]) -> str:
    """Return a file's text, which may be in UTF-8, UTF-16 with its mark, or Windows-1252."""
    # Imported late, since most cells read no file.
    import ftfy

    try:
        text, _ = ftfy.guess_bytes(_bytes_of(Path(path)))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"Cannot read {path}: it is not valid {error.encoding}. Save it as UTF-8.") from None
    return text.removeprefix("\ufeff")


def _bytes_of(path: Path) -> bytes:
    if path.is_char_device() or path.is_block_device():
        raise InputError(f"Cannot read {path}: it is a device, not a file.")
    with path.open("rb") as file:
        # A pipe has no size.
        content = file.read(_MOST_BYTES + 1) if path.is_fifo() else b""
        if max(len(content), path.stat().st_size) > _MOST_BYTES:
            raise InputError(f"Cannot read {path}: it is over the limit of {_MOST_BYTES >> 30} GiB.")
        return content or file.read()
