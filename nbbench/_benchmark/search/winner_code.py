"""A search's winner as text to paste. It must give the kernel that was measured."""

from collections.abc import Iterator, Mapping, Sequence

from nbbench._benchmark.definition import Revision
from nbbench._benchmark.launched import Received, as_cpp, received_by
from nbbench._benchmark.measurements import Entry
from nbbench._model.axes import Axis, Value
from nbbench._model.ctype import CType
from nbbench._model.geometry import extents_text
from nbbench._model.kernel_names import readable_names
from nbbench._model.program import cpp_literal
from nbbench._model.recipe import is_unchanged
from nbbench._model.space import Space
from nbbench._model.tuning import Tuning
from nbbench._report.summary.document import Code

_MOST_SHAPES = 3


def winner_as_code(
    winner: Entry,
    entries: Sequence[Entry],
    space: Space,
    tuning: Tuning,
    revision: Revision,
    idle_axes: Mapping[str, str],
) -> Code:
    """Declare the tuned axes and the macros. `entries` are those of the winner's search."""
    candidates = {entry.row["variant"] for entry in entries if not entry.row["baseline"]}
    recipe, searched = winner.result.recipe, tuning.searched(space)
    is_python = not (winner.result.kernels or any(axis.is_macro for axis in space.axes))
    heading = f"{'#' if is_python else '//'} For the variant {winner.row['variant']!r}"
    lines = [heading] if len(candidates) > 1 else []
    if is_python:
        return Code("\n".join([*lines, *_as_python(winner, searched, revision, idle_axes)]), "python")
    launches, is_kernel = recipe.launches if recipe else (), bool(recipe and recipe.is_kernel)
    by_launch = [received_by(launch, revision.program) for launch in launches]
    for axis in (each for each in space.axes if each.is_macro or each.name in searched):
        name, value = axis.name, winner.state[axis.name]
        arguments = [each[name] for each in by_launch if name in each]
        received = next((each for each in arguments if each.holds(value)), None)
        is_unconfirmed = not (received or axis.is_macro)
        if is_unconfirmed and arguments:
            # A function's later launches may have got the value.
            verb = "was" if is_kernel else "may have been"
            lines.append(f"// {name} = {value} {verb} overridden: the launch got {arguments[0].text}.")
        elif name in idle_axes:
            lines.append(f"// {name} = {value} won, but may not have been tested. {idle_axes[name]}")
        elif is_unconfirmed and name in revision.setup.facts.names_assigned:
            lines.append(f"// {name} = {value} may have been overridden: the Python part assigns {name}.")
        else:
            if _has_no_effect(space.group(name), winner, entries):
                lines.append(f"// Other values of {name} gave the same code and launch.")
            lines.append(_declaration(axis, value, received))
    if flags := revision.program.flags:
        lines.append(f"// Compiled with {' '.join(flags)}")
    for call in filter(None, (as_cpp(launch, revision.program) for launch in launches)):
        lines.append(f"// {'Measured as' if is_kernel else 'The function launches'} {call}")
    return Code("\n".join(lines), "cpp")


def _as_python(
    winner: Entry, searched: Sequence[str], revision: Revision, idle_axes: Mapping[str, str]
) -> Iterator[str]:
    for name in searched:
        value = winner.state[name]
        text = f"{name} = {str(value) if isinstance(value, CType) else value!r}"
        if name in idle_axes:
            yield f"# {text} won by chance. {idle_axes[name]}"
        elif name in revision.setup.facts.names_assigned:
            yield f"# {text} may have been overridden: the Python part assigns {name}."
        else:
            yield text
    launched = winner.result.recipe.launched if winner.result.recipe else None
    shapes = launched.shapes[:_MOST_SHAPES] if launched else ()
    for name, shape in zip(readable_names(each.name for each in shapes), shapes, strict=True):
        yield f"# It launches {name}: grid {extents_text(shape.grid)}, block {extents_text(shape.block)}"


def _declaration(axis: Axis, value: Value, received: Received | None) -> str:
    if axis.is_macro:
        return f"#define {axis.name} {cpp_literal(value)}"
    if isinstance(value, CType):
        return f"using {axis.name} = {value};"
    if isinstance(value, str):
        return f"// {axis.name} = {value!r}"
    # With auto, 2 would divide as an integer, and 0.3 would make a kernel compute in double.
    return f"constexpr {received.type_name if received else 'auto'} {axis.name} = {cpp_literal(value)};"


def _has_no_effect(group: Sequence[str], winner: Entry, entries: Sequence[Entry]) -> bool:
    """Go by the winner's rivals that differ from it in this group of axes alone."""
    own = winner.result.recipe
    if not own or own.depends_on_python:
        return False
    # Their Python ran with other axis values, so only their contents can show that two arrays are alike.
    own = own._replace(python="")
    held = [name for name in (*winner.state, "variant", "device_id") if name not in group]
    rivals = [
        entry.result.recipe
        for entry in entries
        if entry is not winner and all(entry.row[name] == winner.row[name] for name in held)
    ]
    return bool(rivals) and all(each and is_unchanged(own, each) for each in rivals)
