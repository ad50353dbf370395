"""A speed-up may have been bought with accuracy, even within the tolerance."""

from nbbench._model.judgement import error_factor, is_much_less_accurate
from nbbench._worker.plan import Plan, Variant


def note_lost_accuracy(plan: Plan, variants: list[Variant]) -> None:
    """Say so on each right variant whose error is much larger than the baseline's."""
    baseline = plan.result.variants.get(plan.result.baseline)
    if baseline is None or baseline.status != "ok" or (reference := baseline.judgement.error) is None:
        return
    for result in (variant.result for variant in variants):
        error, precision = result.judgement.error, result.judgement.precision
        if result.status != "ok" or not error:
            continue
        if reference and is_much_less_accurate(error, reference):
            result.note(
                "less-accurate", f"Its error is {error_factor(error, reference)} times the baseline's."
            )
        elif not reference and is_much_less_accurate(error, precision):
            # The baseline computed the reference, so rounding is the only measure.
            result.note(
                "less-accurate",
                f"Its error is {error_factor(error, precision)} times its type's precision, "
                "where the baseline has none.",
            )
