"""How much room text takes, in inches. It is an estimate, since measuring costs as much as drawing."""

CHARACTER_WIDTH = 0.072
LINE_HEIGHT = 0.17
MARGIN = 0.08
MAX_LABEL = 28
_WIDTHS = dict.fromkeys(" ,.:;()[]'!|fijlrtI", 0.043) | dict.fromkeys("mwMW=<>+…%✗", 0.11)


def text_width(text: str) -> float:
    """Return the width of one line."""
    return sum(_WIDTHS.get(each, 0.085 if each.isupper() else CHARACTER_WIDTH) for each in text)


def wrapped(text: str, width: float, between: str = " ") -> list[str]:
    """Break `text` into lines, at `between`."""
    lines: list[str] = []
    for part in text.split(between) if text else []:
        if lines and text_width(lines[-1] + between + part) <= width:
            lines[-1] += between + part
        else:
            lines.append(part)
    return lines
