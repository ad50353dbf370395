"""A compiler's log, as a short message in terms of the user's own lines."""

import re
from pathlib import Path

from nbbench._source.program import Program, place
from nbbench._text import counted, shorten

_MOST_ERRORS = 4
# NVRTC writes "file(3): error: ...", and g++ and clang write "file:3:7: error: ...".
_ERROR = re.compile(
    r"^(?P<file>.+?)(?:\((?P<line>\d+)\)|:(?P<gcc_line>\d+):\d+): "
    r"(?:catastrophic |fatal )?error(?: #[\w-]+)?: (?P<text>.*)",
    re.MULTILINE,
)
_GENERATED_FILES = ("__nv_name_map", "nbbench_entry_points")


def explain(log: str, program: Program) -> str:
    """Quote the first errors with their lines, and add what nbbench knows about the cause."""
    files = {file.name: file for file in program.files}
    errors = list(_ERROR.finditer(log))
    # An error in the code that names the kernels mostly follows from one in the user's.
    errors = [error for error in errors if error["file"] not in _GENERATED_FILES] or errors
    lines = []
    for error in errors[:_MOST_ERRORS]:
        name, number = error["file"], int(error["line"] or error["gcc_line"])
        if name in _GENERATED_FILES:
            lines.append(f"error: {error['text']}")
        elif name in files:
            lines.append(f"{place(name, number)}: error: {error['text']}")
            lines.append("    " + shorten(files[name].line(number).strip(), 200))
        else:
            lines.append(f"{place(Path(name).name, number)}: error: {error['text']}")
    if len(errors) > _MOST_ERRORS:
        lines.append(f"... and {counted(len(errors) - _MOST_ERRORS, 'more error')}")
    quoted = {name for error in errors for name in re.findall(r"""["'](\w+)["']""", error["text"])}
    lines += [
        f"{name} is host code here. To call it from a kernel, mark it __device__."
        for name in sorted(quoted & program.host_functions)
    ]
    if program.missing_headers:
        lines.append(f"Not found: {', '.join(program.missing_headers)}. Name a header's folder with -I.")
    return "\n".join(lines if errors else [shorten(log.strip(), 2000), *lines])
