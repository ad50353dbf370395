"""Read a user's text file."""

import os
from pathlib import Path

from nbbench._model.errors import InputError


def read_text(path: str | os.PathLike[str]) -> str:
    """Return a file's text, which may be in UTF-8, UTF-16 with its mark, or Windows-1252."""
    # Imported late, since most cells read no file.
    import ftfy

    try:
        text, _ = ftfy.guess_bytes(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"Cannot read {path}: it is not valid {error.encoding}. Save it as UTF-8.") from None
    return text.removeprefix("\ufeff")
