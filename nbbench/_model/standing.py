"""Which rows may win. Rankings, verdicts, plots, means and searches all ask `standing`."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

FAILED_STATUSES = ("wrong", "error", "timeout")
STATUSES = ("ok", "skipped", *FAILED_STATUSES)
DOUBTFUL_CHECKS = ("weak", "differs")


class Standing(IntEnum):
    """From the best to the worst."""

    # Only such a row is called faster, enters a mean, or sets a time for others to beat.
    TRUSTED = 0
    # Its time may be too long.
    DISTURBED = 1
    # It may be quick only because it does less.
    DOUBTFUL = 2
    # It has failed or was skipped, and never wins.
    OUT = 3

    @property
    def tier(self) -> int:
        """A row wins only where no lower tier is left. One that is quickest though disturbed is quickest."""
        return max(self, Standing.DISTURBED)


def standing(row: Mapping[Any, Any]) -> Standing:
    if row["status"] != "ok":
        return Standing.OUT
    if row.get("check") in DOUBTFUL_CHECKS:
        return Standing.DOUBTFUL
    return Standing.DISTURBED if row.get("disturbed") else Standing.TRUSTED
