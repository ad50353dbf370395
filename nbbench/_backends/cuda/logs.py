"""Put NVRTC's log into the form that `diagnostics` reads."""

import re
from collections.abc import Callable, Sequence

from nbbench._backends.compiling.mangling import demangled
from nbbench._model.program import SourceFile

# libcu++ and pasted programs define the C library's constants again, which does no harm.
_WARNING_ON_OUR_HEADER = re.compile(r"^.*: warning #.*\bnbbench_\w+\.h\b.*\n(?:[ \t].*\n)*\n*", re.MULTILINE)
_HOW_TO_SUPPRESS = re.compile(r"^Remark: The warnings can be suppressed.*\n*", re.MULTILINE)
_ERROR_IN_PTX = re.compile(r"^ptxas [^\n]*, line (\d+); (?:error|fatal) *: ", re.MULTILINE)
_SYMBOL_IN_ERROR = re.compile(r"^(ptxas (?:error|fatal).*?')(_Z\w+)", re.MULTILINE)
_BYTES_IN_HEX = re.compile(r"\b0x([0-9a-f]+)(?= bytes| max)")


def tidied(log: str) -> str:
    """Leave out what the user can do nothing about."""
    log = _HOW_TO_SUPPRESS.sub("", _WARNING_ON_OUR_HEADER.sub("", log.replace("\0", "")))
    log = _SYMBOL_IN_ERROR.sub(lambda match: match[1] + demangled(match[2]), log)
    return _BYTES_IN_HEX.sub(lambda match: f"{int(match[1], 16):,}", log).strip()


def with_source_lines(log: str, make_ptx: Callable[[], str], files: Sequence[SourceFile]) -> str:
    """Move ptxas's errors from the lines of a PTX that the user never sees to those of the source."""
    if not _ERROR_IN_PTX.search(log):
        return log
    ptx = make_ptx()
    paths = dict(re.findall(r'^\s*\.file\s+(\d+) "(.*?)"', ptx, re.MULTILINE))
    lines = ptx.split("\n")

    def start_of_error(match: re.Match[str]) -> str:
        places = re.findall(r"\.loc\s+(\d+) (\d+)", "\n".join(lines[: int(match[1])]))
        if not places:
            return "ptxas error: "
        path, number = paths[places[-1][0]], places[-1][1]
        own = [each for each in files if f"/{path}".endswith("/" + each.compiler_name.lstrip("./"))]
        if not own:
            return f"{path}({number}): error: "
        file = max(own, key=lambda each: len(each.name))
        return f"{file.compiler_name}({_start_of_asm(file, int(number))}): error: "

    return _ERROR_IN_PTX.sub(start_of_error, log)


def _start_of_asm(file: SourceFile, number: int) -> int:
    """The compiler gives an ``asm`` statement one of its last lines."""
    for earlier in range(number, file.first_line - 1, -1):
        text = file.line(earlier).rstrip()
        if earlier < number and text.endswith((";", "{", "}")):
            break
        if re.search(r"\b(__)?asm(__)?\b", text):
            return earlier
    return number
