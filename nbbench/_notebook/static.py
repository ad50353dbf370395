"""The output that needs no widgets, and so survives in a saved notebook."""

import base64
import functools
import uuid
from collections.abc import Callable
from typing import Any

from IPython.display import display, update_display

from nbbench._benchmark.controller import Controller
from nbbench._notebook.progress import HOW_TO_FINISH
from nbbench._notebook.style import OUTPUT_STYLE, hide, hide_dead_widget
from nbbench._notebook.view import Rendering
from nbbench._report.edits import Edit
from nbbench._report.markup import block, diff_html, escape, tag
from nbbench._report.plots.card import Picture

_LONGEST_TEXT = 200_000
# By the benchmark's name.
_latest_updates: dict[str, Callable[[], None]] = {}


class StaticOutput:
    """One output of the current cell, which can be replaced later from any thread."""

    def __init__(self, controller: Controller, *, follows_widget: bool = False) -> None:
        self._controller = controller
        self.marker = f"nbbench-{uuid.uuid4().hex}"
        self._follows_widget = follows_widget
        # HTML on what a panel's button has found.
        self.fuzzing = ""
        self._updates = 0
        self._html, self._text = "", ""
        self._picture: Picture | None = None

    @property
    def latest_marker(self) -> str:
        """A CSS class whose elements are hidden for as long as the page has the latest update."""
        return f"{self.marker}-{self._updates}"

    def open(self, status: str = "") -> None:
        """Take this output's place in the cell."""
        display(self._bundle(status_html(status), status), raw=True, display_id=self.marker)

    def show(self, rendering: Rendering, status: str = "") -> None:
        controller, picture = self._controller, rendering.picture
        parts = [
            notes_html(controller, rendering),
            edit_html(rendering.edit),
            self.fuzzing,
            picture.html if picture else "",
            rendering.table if len(rendering.rows) else "",
            text_html(rendering.printed),
        ]
        self._html, self._text, self._picture = "".join(parts), plain_text(rendering), picture
        self.show_progress(status_html(status), status)

    def show_progress(self, html: str, words: str) -> None:
        """Replace the line above the plot and the table."""
        text = "\n".join(filter(None, [words, self._text]))
        self._update(header_html(self._controller) + html + self._html, text, self._picture)

    def show_only(self, printed: str) -> None:
        """Show no more than what was printed, since the cell's error says all else."""
        self._update(text_html(printed), printed, None)

    def _update(self, html: str, text: str, picture: Picture | None) -> None:
        self._updates += 1
        bundle, metadata = self._bundle(html, text), {}
        if picture:
            bundle["image/png"] = base64.b64encode(picture.png).decode()
            metadata["image/png"] = {"width": picture.css_width}
        send = functools.partial(update_display, bundle, metadata=metadata, raw=True, display_id=self.marker)
        _latest_updates[self._controller.name] = send
        send()

    def _bundle(self, html: str, text: str) -> dict[str, Any]:
        style = OUTPUT_STYLE
        if self._follows_widget:
            style += hide_dead_widget(self.marker) + hide(self.latest_marker)
        content = block(f"<style>{style}</style>{html}")
        return {"text/html": f'<div class="nbbench-static {self.marker}">{content}</div>', "text/plain": text}


def send_again() -> None:
    """Repeat each benchmark's latest update. ``saving.js`` calls this, since a closed page misses them."""
    for send in list(_latest_updates.values()):
        send()


def plain_text(rendering: Rendering) -> str:
    parts = [
        rendering.measurements.details.header,
        *rendering.measurements.note_texts,
        rendering.printed.rstrip(),
        rendering.text if len(rendering.rows) else "",
        *rendering.edit.lines,
    ]
    return "\n".join(filter(None, parts))


def unfinished(rendering: Rendering) -> str:
    """Say so if states are missing, in words that stay true in a saved notebook."""
    return f"Unfinished: {rendering.count}. {HOW_TO_FINISH}" if rendering.missing else ""


def status_html(status: str) -> str:
    """Return the line that says that states are missing."""
    return tag("div", "nb-line nb-warn", status) if status else ""


def header_html(controller: Controller) -> str:
    details = controller.measurements.details
    tone = "nb-warn" if any(device.backend == "cpu" for device in details.devices) else "nb-muted"
    name, device = tag("b", "nb-name", controller.name), tag("span", tone, details.header)
    return f'<div class="nb-header">{name} {device}</div>'


def notes_html(controller: Controller, rendering: Rendering | None) -> str:
    """Return the defaults that were used, and the like."""
    notes = [*controller.measurements.note_texts, rendering.exclusions if rendering else ""]
    return "".join(tag("div", "nb-note nb-muted", note) for note in notes if note)


def edit_html(edit: Edit) -> str:
    """Return the sentence on the last edit, what else has changed, and the source's diff."""
    if not edit.sentence:
        return ""
    details = "".join(tag("div", "nb-note", line) for line in edit.details)
    return f'<div class="nb-change">{escape(edit.sentence)}{details}{diff_html(edit.diff)}</div>'


def text_html(text: str, classes: str = "") -> str:
    """Return preformatted text, cut to what a browser shows without a pause."""
    if len(text) > _LONGEST_TEXT:
        text = f"{text[:_LONGEST_TEXT]}\n… {len(text) - _LONGEST_TEXT:,} more characters"
    return tag("pre", f"nb-text {classes}", text.rstrip()) if text.strip() else ""
