"""From the records of calls to the frame of ``Benchmark.timeline``."""

from collections.abc import Mapping, Sequence

import pandas as pd

from nbbench._model.kernel_names import readable_names
from nbbench._model.record import Operation, gaps_in

TIMELINE_COLUMNS = {
    **dict.fromkeys(["variant", "name", "kind"], str),
    **dict.fromkeys(["start_s", "time_s", "gap_s"], float),
    "stream": int,
    **dict.fromkeys(["grid", "block"], object),
    **dict.fromkeys(["registers", "shared_bytes"], float),
}


def timeline_frame(records: Mapping[str, Sequence[Operation]]) -> pd.DataFrame:
    """Each variant's streams are numbered as it first uses them."""
    full_names = list({each.name for record in records.values() for each in record})
    names, rows = dict(zip(full_names, readable_names(full_names), strict=True)), []
    for variant, record in records.items():
        streams = list(dict.fromkeys(each.stream for each in record))
        for each, gap in zip(record, gaps_in(record), strict=True):
            when = each.start, each.time, gap, streams.index(each.stream)
            shape = each.grid or None, each.block or None, each.registers, each.shared_bytes
            rows.append((variant, names[each.name], each.kind, *when, *shape))
    return pd.DataFrame(rows, columns=list(TIMELINE_COLUMNS)).astype(TIMELINE_COLUMNS)
