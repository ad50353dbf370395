"""The output that needs no widgets, and so survives in a saved notebook."""

import base64
import uuid
from typing import Any

import pandas as pd
from IPython.display import display, update_display

from nbbench._benchmark.controller import Controller
from nbbench._notebook.style import OUTPUT_STYLE, hide_dead_widget
from nbbench._notebook.view import Rendering
from nbbench._report.markup import block, tag
from nbbench._report.plots.card import CSS_PIXELS_PER_INCH, WIDTH
from nbbench._report.tables.table import text_table

_LONGEST_TEXT = 200_000
_IMAGE_WIDTH = round(WIDTH * CSS_PIXELS_PER_INCH)


class StaticOutput:
    """One output of the current cell, which can be replaced later from any thread."""

    def __init__(self, controller: Controller, *, follows_widget: bool = False) -> None:
        self._controller = controller
        self.marker = f"nbbench-{uuid.uuid4().hex}"
        self._style = OUTPUT_STYLE + (hide_dead_widget(self.marker) if follows_widget else "")

    def open(self) -> None:
        """Take this output's place in the cell."""
        display(self._bundle("", ""), raw=True, display_id=self.marker)

    def show_progress(self, bar: str, words: str) -> None:
        """Show a sweep under way."""
        update_display(
            self._bundle(header_html(self._controller) + bar, words), raw=True, display_id=self.marker
        )

    def show(self, rendering: Rendering) -> None:
        """Show the plot and the table."""
        controller, png = self._controller, base64.b64encode(rendering.png).decode()
        parts = [header_html(controller), notes_html(controller), change_html(rendering.change)]
        if png:
            source = f"data:image/png;base64,{png}"
            parts.append(
                f'<img class="nb-plot" width="{_IMAGE_WIDTH}" alt="Plot of the table below" src="{source}">'
            )
        parts += [
            rendering.table if len(rendering.rows) else "",
            text_html(controller.measurements.details.output),
        ]
        bundle = self._bundle("".join(parts), plain_text(controller, rendering.rows, rendering.change))
        update_display(
            bundle | ({"image/png": png} if png else {}),
            metadata={"image/png": {"width": _IMAGE_WIDTH}},
            raw=True,
            display_id=self.marker,
        )

    def _bundle(self, html: str, text: str) -> dict[str, Any]:
        content = block(f"<style>{self._style}</style>{html}")
        return {"text/html": f'<div class="nbbench-static {self.marker}">{content}</div>', "text/plain": text}


def plain_text(controller: Controller, rows: pd.DataFrame, change: str) -> str:
    """Return the whole output as text."""
    details = controller.measurements.details
    table = text_table(rows) if len(rows) else ""
    return "\n".join(filter(None, [details.header, *details.notes, details.output.rstrip(), table, change]))


def header_html(controller: Controller) -> str:
    """Return the benchmark's name and its device."""
    details = controller.measurements.details
    tone = "nb-warn" if any(device.backend == "cpu" for device in details.devices) else "nb-muted"
    name, device = tag("b", "nb-name", controller.name), tag("span", tone, details.header)
    return f'<div class="nb-header">{name} {device}</div>'


def notes_html(controller: Controller) -> str:
    """Return the defaults that were used, and the like."""
    return "".join(tag("div", "nb-note nb-muted", note) for note in controller.measurements.details.notes)


def change_html(change: str) -> str:
    """Return the sentence on the last edit."""
    return tag("div", "nb-change", change) if change else ""


def text_html(text: str, classes: str = "") -> str:
    """Return preformatted text, cut to what a browser shows without a pause."""
    if len(text) > _LONGEST_TEXT:
        text = f"{text[:_LONGEST_TEXT]}\n… {len(text) - _LONGEST_TEXT:,} more characters"
    return tag("pre", f"nb-text {classes}", text.rstrip()) if text.strip() else ""
