"""From a worker's result for a case to what it says about each variant."""

from nbbench._model.fuzzing import Case, Failure, Outcome
from nbbench._model.job import Data, StateResult, VariantResult
from nbbench._model.options import BEYOND_UNIT_RANGE, USUAL
from nbbench._model.trace import MemoryFault

_BASELINE_FAILS = "The baseline fails too."


def outcomes_of(case: Case, result: StateResult, data: Data | None, baseline: str | None) -> list[Outcome]:
    """`baseline` is the declared one. A set-up that has failed gives one outcome, without a variant."""
    if result.failure:
        return [Outcome("", case, "skipped", result.failure.message)]
    may_stray = case.inputs in BEYOND_UNIT_RANGE and (data is None or data.has_unit_floats)
    found = {name: _outcome(name, case, each, may_stray) for name, each in result.variants.items()}
    if baseline in found and len(found) > 1 and found[baseline].failure == "result":
        has_right_rival = any(each.check == "passed" for each in found.values())
        for name, each in found.items():
            is_to_blame = name == baseline and has_right_rival and result.variants[name].kernels
            if each.failure == "result" and not is_to_blame:
                found[name] = Outcome(name, case, "skipped", _BASELINE_FAILS)
    return list(found.values())


def bad_access(result: VariantResult) -> MemoryFault | None:
    faults = (fault for _, trace in result.traces for fault in trace.faults)
    return next((each for each in faults if each.severity != "doubt" or each.kind == "race"), None)


def _outcome(name: str, case: Case, result: VariantResult, may_stray: bool) -> Outcome:
    check, fault = result.judgement.check, bad_access(result)
    message = " ".join(filter(None, [result.judgement.message, result.message]))
    failure: Failure | None = None
    if result.has_crashed or fault:
        # Other values may also keep an iteration from ending.
        if may_stray or (result.status == "timeout" and case.inputs != USUAL):
            return Outcome(name, case, "skipped", f"It may rightly rely on the usual values. {message}")
        check, failure = "failed", "crash" if result.has_crashed else "access"
    elif result.status not in ("ok", "wrong") or result.excuse:
        return Outcome(name, case, "skipped", result.excuse or message)
    elif check in ("failed", "differs"):
        failure = "result"
    return Outcome(name, case, check, message, failure)
