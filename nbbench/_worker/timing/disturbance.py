"""Measure whether another process is taking turns with us on the GPU."""

from nbbench._backends.protocol import Round, Timer

# Processes take turns of about 2 ms. So a shorter sample is seldom cut, and a shorter watch sees nothing.
LONG_SAMPLE_S = 1.5e-3
_SHORTEST_WATCH_S = 0.005
_LONGEST_WATCH_S = 0.05
_WATCHED_SHARE = 0.1
_SUSPICIOUS_DELAY_S = 150e-6
_CONFIRMATION_S = 0.025
# A single gap may be another process that starts or ends.
_FEWEST_GAPS = 2
_LEAST_SHARE = 0.01
# Short samples fit between the turns of a lighter neighbour, such as a desktop. Long ones allow for it.
DISTURBING_SHARE = 0.1


def share_lost_before(timer: Timer, longest_sample: float) -> float:
    """Before the first round, return the share of the GPU's time that others take, or 0."""
    if longest_sample < LONG_SAMPLE_S:
        return 0.0
    return _share_lost(timer, _SHORTEST_WATCH_S)


def share_lost_after(timer: Timer, finished: Round) -> float:
    """Watching takes time, so a round of short and prompt samples goes without."""
    if max(finished.times) < LONG_SAMPLE_S and finished.delay < _SUSPICIOUS_DELAY_S:
        return 0.0
    seconds = min(max(sum(finished.times) * _WATCHED_SHARE, _SHORTEST_WATCH_S), _LONGEST_WATCH_S)
    return _share_lost(timer, seconds)


def _share_lost(timer: Timer, seconds: float) -> float:
    first = timer.watch(seconds)
    if not first.gaps:
        return 0.0
    second = timer.watch(_CONFIRMATION_S)
    share = (first.lost + second.lost) / (first.seconds + second.seconds)
    return share if first.gaps + second.gaps >= _FEWEST_GAPS and share >= _LEAST_SHARE else 0.0
