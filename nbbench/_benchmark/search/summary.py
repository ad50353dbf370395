"""What people read of a search: its course, its best rows, and the winner as text to paste."""

import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nbbench._benchmark.measurements import Entry, Measurements
from nbbench._benchmark.problems import NO_WINNER
from nbbench._benchmark.search.winner_code import winner_as_code
from nbbench._model.axes import state_key
from nbbench._model.columns import Row, column_for
from nbbench._model.device import EMULATION_WARNING
from nbbench._model.space import Space
from nbbench._model.text import counted
from nbbench._model.tuning import Tuning
from nbbench._report.rows import is_emulated, state_label
from nbbench._report.summary import sections
from nbbench._report.summary.document import Heading, Paragraph, Part
from nbbench._report.summary.leaders import leaders
from nbbench._results.ranking import against_searches_baseline, rankings, unranked

if TYPE_CHECKING:
    from nbbench._report.plots.card import Card

_UNCHECKED = "The winner has no expect. A wrong configuration is often the quickest, so add one."
_OTHER_AMOUNT = "The tuned axes change the figure in throughput, so the best rate may not be the best time."
_OTHER_WORK = "The tuned axes change the amount of work, so these rows do not compare like with like."


def tuning_parts(measurements: Measurements, tuning: Tuning) -> list[Part]:
    """For each search, list the best rows and the winner. Then count the checks."""
    entries, space = measurements.entries(), measurements.space
    rows, fixed = measurements.frame_of(entries), tuning.fixed(space)
    speedups = against_searches_baseline(rows, fixed, [entry.outcome.baseline_inputs for entry in entries])
    parts: list[Part] = []
    finals, idle = [entry.result.final for entry in entries], measurements.idle_axes()
    for ranking in rankings(rows, fixed, tuning, finals):
        own = [entries[place] for place in ranking.places]
        label = _label(own[0], fixed, has_several_models=rows["device"].nunique() > 1)
        parts += [Heading(f"The best for {label}" if label else "The best", 3)]
        parts += [Paragraph(_scope(own, space, tuning), "muted")]
        parts += [Paragraph(unranked([entry.row for entry in own], tuning), "warn")]
        if not ranking.placings or any(measurements.in_mixed_searches(own)):
            parts.append(Paragraph(NO_WINNER if ranking.placings else "No row can win.", "warn"))
            continue
        winner = entries[ranking.placings[0].place]
        parts += leaders(rows, ranking, speedups, tuning.searched(space), column_for(tuning.objective))
        doubts = _doubts([entries[each.place] for each in ranking.placings], tuning)
        code = winner_as_code(winner, own, space, tuning, measurements.revision, idle)
        parts += [Paragraph(doubts, "warn"), code]
    if is_emulated(rows):
        parts.append(Paragraph(f"{EMULATION_WARNING}.", "warn"))
    return [*parts, *sections.checks(rows)] if entries else []


def progress_plot(measurements: Measurements, tuning: Tuning) -> "Card":
    # Imported late, so that a script that draws nothing never loads matplotlib.
    from nbbench._report.plots.layout import Caption, message_card
    from nbbench._report.plots.progress import Attempt, Course, draw_progress

    space, metric, details = measurements.space, column_for(tuning.objective), measurements.details
    fixed, searched = tuning.fixed(space), tuning.searched(space)
    has_several_models = len({device.name for device in details.devices}) > 1
    # For each search, the rows of each state in the order in which they were tried.
    searches: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    entries = list(itertools.chain.from_iterable(measurements.tried()))
    for entry in itertools.compress(entries, map(operator.not_, measurements.in_mixed_searches(entries))):
        searches[_label(entry, fixed, has_several_models)][state_key(entry.state)].append(entry.row)
    courses = []
    for label, by_state in searches.items():
        states = list(by_state.values())
        names = (state_label({name: rows[0][name] for name in searched}) for rows in states)
        baselines = (row for rows in states for row in rows if row["baseline"] and row["status"] == "ok")
        baseline = next(baselines, {}).get(tuning.objective, math.nan)
        courses.append(Course(label, list(map(Attempt, _figures(states, tuning), names)), baseline))
    if not any(math.isfinite(attempt.figure) for course in courses for attempt in course.attempts):
        return message_card("No state has a figure that can win.")
    is_cpu = details.devices[0].backend == "cpu"
    subtitle = f"{details.hardware}  ·  {EMULATION_WARNING}" if is_cpu else details.hardware
    caption = Caption(f"{measurements.name}  ·  {metric.label}", subtitle, [], is_cpu)
    return draw_progress(caption, courses, metric)


def _figures(states: Sequence[Sequence[Row]], tuning: Tuning) -> list[float]:
    """Give a figure only to the states that could win, so that the course ends at the winner's."""
    ranks = [min(filter(None, map(tuning.rank, rows)), default=None) for rows in states]
    best, sign = min(filter(None, ranks), default=None), -1 if tuning.is_maximised else 1
    return [sign * rank.cost if rank and best and rank.tier == best.tier else math.nan for rank in ranks]


def _label(entry: Entry, fixed: Sequence[str], has_several_models: bool) -> str:
    state = state_label({name: entry.row[name] for name in fixed})
    return ", ".join(filter(None, [state, entry.row["device"] if has_several_models else ""]))


def _scope(entries: Sequence[Entry], space: Space, tuning: Tuning) -> str:
    tried, searched = len({state_key(entry.state) for entry in entries}), tuning.searched(space)
    combinations = math.prod(len(space.steps(group)) for group in space.groups if group[0] in searched)
    text = f"{counted(tried, 'state')} tried. The declared values make {counted(combinations, 'combination')}"
    text += " before --where." if space.conditions else "."
    if tuning.objective != "time_s":
        text += f" The {'highest' if tuning.is_maximised else 'lowest'} {tuning.objective} wins."
    return text


def _doubts(ranked: Sequence[Entry], tuning: Tuning) -> str:
    winner = ranked[0]
    workloads = [each.result.recipe.workload for each in ranked if each.result.recipe]
    doubts = [_OTHER_WORK] if any(each.is_unlike(workloads[0]) for each in workloads) else []
    if not doubts and column_for(tuning.objective).is_rate:
        amounts = [each.row[tuning.objective] * each.row["time_s"] for each in ranked]
        doubts += [] if math.isclose(min(amounts), max(amounts), rel_tol=1e-6) else [_OTHER_AMOUNT]
    if winner.row["check"] in ("none", "matches"):
        doubts.append(_UNCHECKED)
    elif winner.row["check"] != "passed":
        doubts.append(f"The winner's check is {winner.row['check']}, and no row has a better one.")
    if winner.row["message"]:
        doubts.append(f"The winner's row says: {winner.row['message']}")
    return " ".join(doubts)
