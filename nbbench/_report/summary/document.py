"""The parts of a report, and how Markdown, HTML and plain text spell them."""

import html
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tabulate import tabulate

from nbbench._report import markup
from nbbench._report.tables.columns import TableColumn
from nbbench._report.tables.table import aligned
from nbbench._results.formats import markdown

_PAGE_STYLE = """
:root { color-scheme: light dark; }
body { max-width: 900px; margin: 24px auto; padding: 0 16px; }
"""


class Heading(NamedTuple):
    """A heading of level 2 or deeper."""

    text: str
    level: int = 2


class Paragraph(NamedTuple):
    """Text in the tone of a `Cell`."""

    text: str
    tone: str = ""


class Items(NamedTuple):
    texts: Sequence[str]


class Table(NamedTuple):
    columns: Sequence[TableColumn]


class Diff(NamedTuple):
    """A unified diff, folded away."""

    text: str


class Code(NamedTuple):
    text: str
    language: str = "cpp"


class Plot(NamedTuple):
    """Only a page has it, so it is drawn only on demand."""

    html: Callable[[], str]


Part = Heading | Paragraph | Items | Table | Diff | Code | Plot


def to_markdown(parts: Sequence[Part]) -> str:
    return "\n\n".join(filter(None, map(_markdown, parts))) + "\n"


def to_text(parts: Sequence[Part]) -> str:
    return "\n".join(filter(None, map(_text, parts)))


def to_html(parts: Sequence[Part]) -> str:
    """Return HTML for an element that has `markup.STYLE`."""
    return "".join(map(_html, parts))


def to_page(parts: Sequence[Part]) -> str:
    """Return an HTML page that needs no other file."""
    title = ", ".join(part.text for part in parts if isinstance(part, Heading) and part.level == 2)
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{html.escape(title)}</title><style>{markup.STYLE}{_PAGE_STYLE}</style></head>\n"
        f"<body>{markup.block(to_html(parts))}</body></html>\n"
    )


def _markdown(part: Part) -> str:
    match part:
        case Heading(text, level):
            return f"{'#' * level} {markdown.escape(text)}"
        case Paragraph(text):
            return _at_line_start(text)
        case Items(texts):
            return "\n".join(f"- {_at_line_start(text)}" for text in texts)
        case Table(columns):
            table: str = tabulate(
                zip(*([markdown.escape(cell.text) for cell in each.cells] for each in columns), strict=True),
                headers=[markdown.escape(each.heading) for each in columns],
                tablefmt="pipe",
                colalign=["right"] * len(columns),
                disable_numparse=True,
            )
            return table
        case Diff(text) if text:
            code = _fenced(text, "diff")
            return f"<details><summary>{markup.DIFF_HEADING}</summary>\n\n{code}\n\n</details>"
        case Code(text, language):
            return _fenced(text, language)
    return ""


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _text(part: Part) -> str:
    match part:
        case Heading(text):
            return f"\n{text}"
        case Items(texts):
            return "\n".join(f"- {text}" for text in texts)
        case Table(columns):
            return "\n".join(aligned(columns))
        case Paragraph(text) | Diff(text) | Code(text):
            return text
    return ""


def _at_line_start(text: str) -> str:
    """There, a name such as "1. naive" would also start a list."""
    return re.sub(r"^(\d*)([-+.)])(?=[ -])", r"\1\\\2", markdown.escape(text.strip()))


def _html(part: Part) -> str:
    match part:
        case Heading(text, level):
            return markup.tag(f"h{level}", "", text)
        case Paragraph(text, tone):
            return markup.tag("p", tone and f"nb-{tone}", text) if text else ""
        case Items(texts):
            return f"<ul>{''.join(markup.tag('li', '', text) for text in texts)}</ul>" if texts else ""
        case Table(columns):
            head = "".join(markup.tag("th", "", each.heading) for each in columns)
            rows = (
                "".join(markup.tag("td", tone and f"nb-{tone}", text) for text, tone in cells)
                for cells in zip(*(each.cells for each in columns), strict=True)
            )
            body = "".join(f"<tr>{row}</tr>" for row in rows)
            table = f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody>"
            return f'<div style="overflow-x:auto"><table class="nb-table nb-brief">{table}</table></div>'
        case Diff(text):
            return markup.diff_html(text)
        case Code(text):
            return markup.tag("pre", "nb-text", text)
        case Plot(draw):
            return draw()
