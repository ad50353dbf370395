"""A compiler's log, as a short message in terms of the user's own lines."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from nbbench._model.program import Program, place
from nbbench._model.text import counted, shorten

_MOST_ERRORS = 4
# NVRTC writes "file(3): error: ...", and g++ and clang write "file:3:7: error: ...".
_ERROR = re.compile(
    r"^(?P<file>.+?)(?:\((?P<line>\d+)\)|:(?P<gcc_line>\d+):\d+): "
    r"(?P<fatal>catastrophic |fatal )?error(?: #[\w-]+)?: (?P<text>.*)",
    re.MULTILINE,
)
# g++ puts an error in a macro such as __global__ at its definition, and names its use only in a note.
_IN_OUR_MACRO = re.compile(
    r"^\S*nbbench\w*\.h:\d+:\d+: error: (?P<text>.*)\n(?:(?: |\S*nbbench\w*\.h:\S* note).*\n)*"
    r"(?P<place>.+?:\d+:\d+): note: in expansion of macro.*",
    re.MULTILINE,
)
_ERROR_WITHOUT_LINE = re.compile(r"^ptxas (?:error|fatal) *: (?!Ptx assembly aborted)(.*)", re.MULTILINE)
_EXPLAINED_ERROR = re.compile(r"^(?:\S.*, )?line \d+: error: (.*)", re.MULTILINE)
_SLIP = re.compile(
    r'identifier "\w+" is undefined|was not declared in this scope|use of undeclared identifier'
    r"""|^expected (an? )?(["'][^\w"']+["']|declaration|(primary-)?expression|identifier|statement)"""
)
_MISSING_HEADER = re.compile(r"(cannot|could not) open source file")
_TOO_LARGE = "uses too much"
_GENERATED_FILES = ("__nv_name_map", "nbbench_entry_points")


def explain(log: str, program: Program) -> str:
    """Quote the first errors with their lines, and add what nbbench knows about the cause."""
    files = {file.compiler_name: file for file in program.files}
    if program.files:
        log = log.replace("At end of source:", f"{program.files[0].compiler_name}({sys.maxsize}):")
    errors = list(_ERROR.finditer(_IN_OUR_MACRO.sub(r"\g<place>: error: \g<text>", log)))
    # An error in our own code mostly follows from one in the user's.
    users = [error for error in errors if error["file"] in files or not _is_ours(error["file"])]
    if program.unclosed_brackets and not users:
        return "\n".join(program.unclosed_brackets)
    errors = users or errors
    lines, quoted_code = [], ""
    for error in errors[:_MOST_ERRORS]:
        name, number = error["file"], int(error["line"] or error["gcc_line"])
        if name in _GENERATED_FILES:
            lines.append(f"error: {error['text']}")
        elif name in files:
            number = min(number, files[name].first_line + files[name].text.rstrip().count("\n"))
            quoted_code += files[name].line(number) + "\n"
            lines.append(f"{place(files[name].name, number)}: error: {error['text']}")
            lines.append("    " + shorten(files[name].line(number).strip(), 200))
        else:
            lines.append(f"{place(Path(name).name, number)}: error: {error['text']}")
    if len(errors) > _MOST_ERRORS:
        lines.append(f"... and {counted(len(errors) - _MOST_ERRORS, 'more error')}")
    lines = lines or [f"error: {text}" for text in _ERROR_WITHOUT_LINE.findall(log)[:_MOST_ERRORS]]
    causes = _causes(program, " ".join(error["text"] for error in errors), quoted_code)
    # A compiler notices a bracket only much later, so that comes first.
    return "\n".join([*program.unclosed_brackets, *(lines or [shorten(log.strip(), 2000)]), *causes])


def is_repeatable(log: str) -> bool:
    """Tell whether the same text would fail again, which it need not after a missing file or a full disk."""
    errors = list(_ERROR.finditer(log))
    return bool(errors or _TOO_LARGE in log) and not any(error["fatal"] for error in errors)


def first_error(log: str) -> str:
    """Return the compiler's words for it, or else the whole log on one line."""
    found = _ERROR.search(log)
    return found["text"].strip() if found else " ".join(log.split())


def blames_code(explained: str, program: Program) -> bool:
    """Tell whether an error lies in the user's text, and not in an installation that lacks something."""
    places = (re.escape(place(file.name, 0)).removesuffix("0") for file in program.files)
    is_own = re.search(rf"^(error|({'|'.join(places)})\d+): ", explained, re.MULTILINE)
    return bool(is_own) and not _MISSING_HEADER.search(explained)


def is_slip(explained: str) -> bool:
    """Tell whether an error is one of syntax or of spelling, which no number in the text could mend."""
    return any(map(_SLIP.search, _EXPLAINED_ERROR.findall(explained)))


def _is_ours(file: str) -> bool:
    return file in _GENERATED_FILES or Path(file).name.startswith("nbbench")


def _causes(program: Program, messages: str, code: str) -> Iterator[str]:
    for name in sorted(set(re.findall(r"""["'](\w+)["']""", messages)) & program.host_functions):
        yield f"{name} is host code here. To call it from a kernel, mark it __device__."
    for name in program.axis_macros:
        if re.search(rf"\b(int|unsigned|uint|long|size_t|bool|float|auto|typename|class)\s+{name}\b", code):
            yield f"-D makes {name} a macro, so the source cannot declare it. Remove that, or use -a."
    if program.missing_headers:
        yield f"Not found: {', '.join(program.missing_headers)}. Name a header's folder with -I."
