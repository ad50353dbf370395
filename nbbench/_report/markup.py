"""HTML in which users' text stays text."""

import html

# These follow JupyterLab's theme, and elsewhere are tones that read on both light and dark pages.
STYLE = """
.nbbench { --nb-muted: var(--jp-ui-font-color2, #7d8590); --nb-rule: rgba(128, 136, 150, .28);
  --nb-wash: rgba(128, 136, 150, .09); --nb-good: var(--jp-success-color1, #2e9e4f);
  --nb-bad: var(--jp-error-color1, #e5484d); --nb-warn: #c77700;
  font-family: var(--jp-ui-font-family, system-ui, sans-serif); font-size: 13px; line-height: 1.45; }
.nbbench .nb-muted { color: var(--nb-muted); }
.nbbench .nb-good { color: var(--nb-good); }
.nbbench .nb-bad { color: var(--nb-bad); }
.nbbench .nb-warn { color: var(--nb-warn); }
.nbbench .nb-line { margin: 4px 0; }
.nbbench .nb-scroll { max-height: 340px; overflow: auto; }
@media print { .nbbench .nb-scroll { max-height: none; } }
.nbbench .nb-dot { display: inline-block; width: 9px; height: 9px; border-radius: 50%; margin-right: 6px; }
.nbbench table.nb-table { border-collapse: collapse; margin: 0; width: 100%; max-width: 900px;
  table-layout: auto; font-size: 12.5px; font-variant-numeric: tabular-nums; color: inherit; }
.nbbench table.nb-table tbody tr { background: none; }
.nbbench table.nb-table tbody tr:hover { background: var(--nb-wash); }
.nbbench table.nb-table.nb-brief { width: auto; }
.nbbench table.nb-table tr.nb-state,
.nbbench table.nb-brief tbody tr { border-top: 1px solid var(--nb-rule); }
.nbbench table.nb-table th, .nbbench table.nb-table td { padding: 3px 10px; text-align: right;
  white-space: nowrap; max-width: none; line-height: 1.45; }
.nbbench table.nb-table th { font-weight: 600; position: sticky; top: 0;
  background: var(--jp-layout-color1, transparent); }
.nbbench table.nb-table .nb-left { text-align: left; }
.nbbench table.nb-table .nb-wrap { text-align: left; white-space: normal; }
.nbbench table.nb-table .nb-long { white-space: normal; word-break: break-all; min-width: 9em; }
.nbbench table.nb-table .nb-pinned { position: sticky; right: 0;
  background: var(--jp-layout-color1, Canvas); }
.nbbench table.nb-table th.nb-pinned { z-index: 1; }
.nbbench pre.nb-text { margin: 4px 0; padding: 6px 10px; background: var(--nb-wash); color: inherit;
  border-radius: 4px; font-family: var(--jp-code-font-family, monospace); font-size: 12px; line-height: 1.4;
  white-space: pre-wrap; overflow-wrap: anywhere; max-height: 300px; overflow: auto; }
.nbbench summary { display: list-item; cursor: pointer; font-size: 12px; color: var(--nb-muted); }
"""
DIFF_HEADING = "The edit"


def escape(text: object) -> str:
    """Make `text` safe in an element. A dollar sign gets its own, so that MathJax finds no pair."""
    return html.escape(str(text)).replace("$", "<span>$</span>")


def tag(name: str, classes: str, text: object) -> str:
    return f'<{name} class="{classes}">{escape(text)}</{name}>'


def diff_html(diff: str) -> str:
    """Return a unified diff in colour, folded away under a heading."""
    if not diff:
        return ""
    tones = {"+": "nb-good", "-": "nb-bad", "@": "nb-muted"}
    lines = "\n".join(tag("span", tones.get(line[:1], ""), line) for line in diff.split("\n"))
    return f'<details><summary>{DIFF_HEADING}</summary><pre class="nb-text">{lines}</pre></details>'


def block(content: str, *, styled: bool = False) -> str:
    """Wrap HTML in the element that `STYLE` applies to and MathJax leaves alone."""
    style = f"<style>{STYLE}</style>" if styled else ""
    return f'<div class="nbbench tex2jax_ignore mathjax_ignore">{style}{content}</div>'
