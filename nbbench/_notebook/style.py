"""The panel's style sheet, and the rules that show either the live or the static output."""

from importlib.resources import files

from nbbench._report.markup import STYLE

OUTPUT_STYLE = STYLE + files(__package__).joinpath("output.css").read_text(encoding="utf-8")
WIDGET_STYLE = files(__package__).joinpath("widgets.css").read_text(encoding="utf-8")


def hide(css_class: str) -> str:
    """Return a rule that hides a class."""
    return f".{css_class} {{ display: none !important; }}"


def hide_static_output(marker: str) -> str:
    """Return a rule for the live panel to carry. Once the panel is gone, the static output shows again."""
    return hide(marker) + f".jp-OutputArea-child:has(.{marker}) {{ display: none; }}"


def hide_dead_widget(marker: str) -> str:
    """Return a rule for the static output to carry, against "model not found" in a reopened notebook."""
    before = f".jp-OutputArea-child:has(+ .jp-OutputArea-child .{marker})"
    return f"{before}:not(:has(.nbbench-panel)) {{ display: none; }}"
