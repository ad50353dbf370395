"""An output that holds the answer when the set-up ends, as after a warm-up, gets its poison back."""

from collections.abc import Iterable

from nbbench._backends.protocol import Region
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.arrays.views import is_array
from nbbench._worker.checks.judged_runs import judged_run
from nbbench._worker.checks.runs import changing
from nbbench._worker.plan import Plan, Variant, attempting


class EarlyAnswers:
    """Making one poisons such outputs of a plan whose set-up has just ended."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._contents: dict[Buffer, Region] = {}
        for each in plan.expectations:
            holder = plan.buffers.holder_of(each.target) if is_array(each.target) and not each.key else None
            if not (holder and holder.origin == "empty" and holder.snapshot and not holder.is_poisoned):
                continue
            region, shape = plan.buffers.region(each.target)
            if (
                region.nbytes == holder.region.nbytes
                and each.reference.judge(region, shape, "").check != "failed"
            ):
                self._contents[holder] = holder.snapshot
                holder.poison_again()

    def are_needed_by(self, variants: Iterable[Variant]) -> bool:
        """Tell whether a variant has failed only for want of them. It may rightly work in place."""
        failed = [each for each in variants if self._contents and each.result.judgement.check == "failed"]
        as_they_were = changing(self._plan, self._contents, self._put_back)
        for variant in failed:
            with attempting(self._plan):
                if judged_run(self._plan, variant, as_they_were).judgement.check != "failed":
                    return True
        return False

    def _put_back(self, buffer: Buffer) -> None:
        buffer.memory.copy(buffer.region.address, self._contents[buffer].address, buffer.region.nbytes)
