"""The names of a kernel's parameters. Their types come from the compiler."""

import re
from functools import cache

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from nbbench._model.program import Parameter
from nbbench._source.declarations import Declaration, closing
from nbbench._source.macros import MacroTable
from nbbench._source.parsed_file import ParsedFile

_QUALIFIERS = frozenset({"", "__restrict__", "__restrict", "restrict", "const", "__grid_constant__"})
_TYPE_PARAMETERS = ("type_parameter_declaration", "optional_type_parameter_declaration")


@cache
def _language() -> Language:
    return Language(tree_sitter_cuda.language())


def read_signature(
    kernel: Declaration, file: ParsedFile, macros: MacroTable
) -> tuple[tuple[Parameter, ...], tuple[Parameter, ...] | None]:
    """Return a kernel's parameters, and its template parameters if it is a template."""
    tokens, opening = kernel.tokens, kernel.parameters_start
    assert opening is not None
    head = file.text_of(tokens[0], tokens[kernel.template_end - 1]) if kernel.template_end else ""
    parameters = file.text_of(tokens[opening], tokens[closing(tokens, opening)])
    # The grammar cannot know that a macro such as RESTRICT is only a qualifier.
    qualifiers = {macro.name: macro.body for macro in macros.all if macro.body in _QUALIFIERS}
    qualifiers["__grid_constant__"] = ""
    text = re.sub(r"\w+", lambda word: qualifiers.get(word[0], word[0]), f"{head} void f{parameters};")
    root = Parser(_language()).parse(text.encode(errors="replace")).root_node
    declaration = root.named_children[0]
    template = None
    if declaration.type == "template_declaration":
        template = _parameters(declaration.child_by_field_name("parameters"))
        declaration = declaration.named_children[-1]
    function = declaration.child_by_field_name("declarator")
    return _parameters(function and function.child_by_field_name("parameters")), template


def _parameters(parameter_list: Node | None) -> tuple[Parameter, ...]:
    nodes = parameter_list.named_children if parameter_list else []
    return tuple(_parameter(node) for node in nodes if _text(node) != "void" and node.type != "ERROR")


def _parameter(node: Node) -> Parameter:
    default = node.child_by_field_name("default_value") or node.child_by_field_name("default_type")
    is_type = node.type in _TYPE_PARAMETERS
    if is_type:
        name = next((each for each in node.named_children if each != default), None)
    else:
        name = node.child_by_field_name("declarator")
        while name and name.type != "identifier":
            name = name.child_by_field_name("declarator") or next(iter(name.named_children[-1:]), None)
    return Parameter(_text(name) if name else "", _text(node), _text(default) if default else None, is_type)


def _text(node: Node) -> str:
    return " ".join((node.text or b"").decode(errors="replace").split())
