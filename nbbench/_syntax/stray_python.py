"""Python in a cell's CUDA text. It would be taken for host code, and dropped without a word."""

import ast
import builtins
import re
import textwrap
import warnings
from collections.abc import Collection, Iterator

from nbbench._model.errors import InputError
from nbbench._model.job import BUILT_INS
from nbbench._model.program import SourceFile
from nbbench._model.text import shorten
from nbbench._source import lexer
from nbbench._source.conditionals import branches

_DIRECTIVE = re.compile(
    r"#\s*((include|import)\s*[<\"]|(include|define|undef|if|ifn?def|elif\w*|else|endif|pragma|line|error|warning"
    r"|ident|include_next)\b|\d|$)"
)
_MISTYPED_SEPARATOR = re.compile(r"#?\s*---|[-=#%]*\s*python\W*$", re.IGNORECASE)
_OPTION = re.compile(r"--?[A-Za-z]")
_AXIS = re.compile(r"\w+(\s*,\s*\w+)*\s*(\[pow2\])?\s*=\s*[\[$]")
_BLOCK_HEAD = re.compile(r"(def|class|for|while|if|with|try)\b[^;{]*:\s*(#.*)?|def \w+\(.*|@[\w.]+.*")
_STATEMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Import, ast.ImportFrom, ast.Assert, ast.Delete)
_ONE_LINE_BLOCKS = (ast.If, ast.For, ast.While, ast.With)
_FUNCTIONS = {*BUILT_INS, *dir(builtins)} - {"int", "float", "bool"}
_LONGEST_STATEMENT = 30
_BELOW = "Python belongs below a line --- python."


def refuse_stray_python(cuda: SourceFile, variables: Collection[str]) -> None:
    """Name the first line outside all brackets that is Python. `variables` are the notebook's."""
    lines, codes = cuda.text.split("\n"), lexer.without_comments(cuda.text).split("\n")
    # A macro's call needs no semicolon, and so reads as Python too.
    functions = {*_FUNCTIONS, *variables} - set(re.findall(r"#\s*define\s+(\w+)", cuda.text))
    comment = None
    for index in _possible_starts(cuda.text):
        code = codes[index].strip()
        if _MISTYPED_SEPARATOR.match(code):
            raise _error(cuda, index, f"{_BELOW} It is written just so, on a line of its own.")
        if _OPTION.match(code):
            raise _error(
                cuda, index, "Options belong at the top of the cell, above all CUDA text and its comments."
            )
        if code.startswith("#"):
            comment = index if comment is None else comment
        elif _AXIS.match(code) and not "".join(codes[:index]).strip():
            raise _error(cuda, index, f"For an axis, write -a {shorten(code)}. {_BELOW}")
        elif any(_starts_statement(each[index:], functions) for each in (lines, codes)):
            raise _error(cuda, index if comment is None else comment, _BELOW)
        elif comment is not None:
            break
    if comment is not None:
        raise _error(cuda, comment, f"In CUDA, a comment starts with //. {_BELOW}")


def _error(cuda: SourceFile, index: int, advice: str) -> InputError:
    line = cuda.first_line + index
    return InputError(f"line {line}: {advice}\n    {shorten(cuda.line(line).strip(), 200)}")


def _possible_starts(text: str) -> Iterator[int]:
    """Yield the index of each line on which a declaration could start, and of each that is no directive."""
    code = lexer.without_literals(lexer.without_comments(text))
    directives = [
        each for each in lexer.directives(code) if _DIRECTIVE.match(code[slice(*each.span)].strip())
    ]
    # The compiler may never see what stands under an #if.
    hidden = [each.span for each in branches(directives) if each.is_dead or each.is_alternative]
    code = lexer.blank_spans(code, hidden + [each.span for each in directives])
    # With a closing bracket too many, the rest of a kernel would seem to stand outside it.
    if any(code.count(closer) > code.count(opener) for opener, closer in ("()", "[]", "{}")):
        return
    depth, last = 0, ";"
    for index, line in enumerate(code.split("\n")):
        line = line.strip()
        if line and depth == 0 and last in ";})":
            yield index
        if line and not line.startswith("#"):
            depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
            last = line[-1]


def _starts_statement(lines: list[str], functions: Collection[str]) -> bool:
    """Tell whether the first of `lines` starts something that is Python, and could not be C++."""
    first = lines[0].strip()
    if _BLOCK_HEAD.fullmatch(first) and not _is_cpp_class(lines):
        return True
    for count in range(1, min(len(lines), _LONGEST_STATEMENT) + 1):
        text = textwrap.dedent("\n".join(lines[:count]))
        try:
            with warnings.catch_warnings(action="ignore"):
                statements = ast.parse(text).body
        except SyntaxError as error:
            if "never closed" not in error.msg and not text.endswith("\\"):
                return False
        except (ValueError, RecursionError, MemoryError):
            return False
        else:
            # A struct's variable may stand on a line of its own, as in ``config = {1, 2};``.
            return not text.rstrip().endswith("};") and any(
                _is_python(each, functions) for each in statements
            )
    return False


def _is_cpp_class(lines: list[str]) -> bool:
    return bool(
        re.match(
            r"\s*class \w+\s*:\s*((public|private|protected|virtual)\b|[\w:]+\s*[{<])", " ".join(lines[:3])
        )
    )


def _is_python(statement: ast.stmt, functions: Collection[str]) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        called = statement.value.func
        if isinstance(called, ast.Name):
            return called.id in functions
        return isinstance(called, ast.Attribute | ast.Subscript)
    return isinstance(statement, _STATEMENTS + _ONE_LINE_BLOCKS)
