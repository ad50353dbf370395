"""Declare a problem's reference and its solution as variants, after the problem's own tests."""

import ast

import torch

from nbbench._model.assignment import REFERENCE, SOLUTION, Assignment
from nbbench._model.ctype import to_dtype
from nbbench._model.judgement import Judgement
from nbbench._model.purpose import Check, Measure
from nbbench._worker.checks.reference import default_rtol
from nbbench._worker.plan import Plan
from nbbench._worker.posing.examining import Examiner, largest
from nbbench._worker.posing.formats import FORMATS, Arguments, Format, KernelBench, tensors_in
from nbbench._worker.posing.loading import enter_folder, load_problem
from nbbench._worker.posing.models import ModelExaminer
from nbbench._worker.posing.solutions import Solution, ready
from nbbench._worker.setup.state import State

_SIGNED = "A copy of an input would pass on the problem's own values, so it is timed on values of both signs."
_ROOM_FOR_OTHER_RUNS = 4

# What the first set-up of a state has found of the error that a problem's checker accepts.
_accepted_errors: dict[str, list[float]] = {}


def pose(assignment: Assignment, state: State, plan: Plan) -> None:
    sizes, is_on_cpu = {name: state[name] for name in plan.scope.axes}, plan.backend.device.backend == "cpu"
    enter_folder(assignment)
    module = load_problem(assignment, sizes, is_on_cpu)
    problem = FORMATS[assignment.format](assignment, module, sizes, "cpu" if is_on_cpu else "cuda", plan.seed)
    solution, judgement = Solution(problem, plan), Judgement()
    examiner = Examiner(problem, solution, plan.backend)
    # On other seeds, a call in the set-up would let a solution keep the right answer.
    is_examined = plan.seed == 0 and isinstance(plan.job.purpose, Measure | Check)
    if is_examined:
        judgement = examiner.on_own_tests()
    arguments = problem.timed_case()
    expected = problem.expected(arguments)
    if is_examined and judgement.check != "failed":
        judgement = examiner.on_timed_case(arguments, expected)
        _accepted_errors[ascii(sizes)] = examiner.errors
    if is_examined and judgement.check != "failed" and isinstance(problem, KernelBench):
        judgement = ModelExaminer(problem, solution, examiner).doubts(arguments)
    copy_passes, tries_signs = bool(_copied(arguments, expected)), is_examined and not problem.states_limits
    signed = examiner.signed(arguments) if copy_passes or tries_signs else None
    if signed and copy_passes and not _copied(*signed):
        plan.note("signed-inputs", _SIGNED)
        (arguments, expected), signed = signed, None
    if tries_signs and signed and judgement.check != "failed":
        judgement = judgement.with_worst_of(examiner.on_other_values(*signed))
    del signed  # Some problems fill most of a card.
    # Those launches have prepared nothing, so an edit's verdict does not depend on them.
    plan.code_run_in_set_up, plan.launcher_in_set_up = set(), ""
    _declare(problem, solution, state, arguments, expected)
    if assignment.solution:
        plan.variants[SOLUTION].own_python = ast.dump(ast.parse(assignment.solution.text))
    for variant in plan.variants.values():
        # Solutions like to catch any error, and would fall back on other code from then on.
        variant.timed.may_capture = assignment.solution is None
    plan.variants[SOLUTION].result.record(judgement)
    for failure in solution.failed_builds.values():
        plan.variants[SOLUTION].result.note("extension", failure)
    for expectation in plan.expectations:
        expectation.line = assignment.name
    torch.manual_seed(plan.seed)


def _declare(
    problem: Format, solution: Solution, state: State, arguments: Arguments, expected: object
) -> None:
    arguments = problem.with_guards(arguments, state.asarray)
    call, outputs = solution.ready(
        arguments, expected, lambda like: state.empty(*like.shape, dtype=like.dtype), is_primed=True
    )
    state.variant(SOLUTION, call)
    state.baseline(REFERENCE, ready(problem, problem.reference(), arguments).call)
    outputs = outputs or problem.returned_arguments(arguments)
    errors = dict(enumerate(_accepted_errors.get(ascii(problem.sizes), ())))
    for place, value in enumerate(tensors_in(expected)):
        rtol, atol = _tolerance(problem, value, errors.get(place, 0))
        # If a copy is right, the check must be told so.
        wanted = next(iter(_copied(arguments, value)), value)
        if outputs:
            state.expect(outputs[place], wanted, rtol, atol)
        else:
            state.expect(wanted, rtol=rtol, atol=atol)


def _tolerance(problem: Format, value: torch.Tensor, accepted: float) -> tuple[float | None, float | None]:
    """Beside a checker, nbbench's own holds, unless the checker has accepted an error near or beyond that."""
    if own := problem.tolerance(value):
        return own if value.is_floating_point() else (None, None)
    room = _ROOM_FOR_OTHER_RUNS * accepted
    usual = default_rtol(to_dtype(value.dtype)) * largest(value) if value.is_floating_point() else 0
    return None, room if room > usual else None


def _copied(arguments: Arguments, expected: object) -> list[torch.Tensor]:
    """List the inputs that equal a result."""
    pairs = ((each, result) for each in tensors_in(arguments) for result in tensors_in(expected))
    return [each for each, result in pairs if each.dtype == result.dtype and torch.equal(each, result)]
