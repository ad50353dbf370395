"""Which points to try next: random ones at first, then those that a Gaussian process has hopes for.

It keeps no state of its own, so a search can go on from any rows, such as the journal's.
"""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from nbbench._tuning.candidates import Candidates, Point

# Small enough to learn often, and large enough to compile in parallel.
BATCH_SIZE = 8
_RANDOM_AT_FIRST = 16
_MOST_IN_POOL = 4000
# The neighbours of so many of the best points join the pool, which in a large space would lack them.
_LEADERS = 8
# Fitting takes cubic time, so a long search learns from its best points and from a sample of the rest.
_MOST_FITTED = 400
_NOISE = 0.01
_OPTIMISM = 2
# The limit on threads holds for the whole process, so two searches must not set and undo it at once.
_blas_lock = threading.Lock()


def propose(
    candidates: Candidates,
    costs: Mapping[Point, float | None],
    count: int,
    seed: int = 0,
    runners_up: int = 0,
) -> list[Point]:
    """Return up to `count` new points, and after them up to `runners_up` that the next call may choose.

    `costs` has those tried so far: less is better, and `None` failed.
    """
    random = np.random.default_rng([seed, len(costs)])
    pool = candidates.sample(_MOST_IN_POOL, costs, random)
    working = {point: cost for point, cost in costs.items() if cost is not None}
    leaders = sorted(working, key=lambda point: (working[point], point))[:_LEADERS]
    around = [[each for each in candidates.neighbours(own, random) if each not in costs] for own in leaders]
    pool = list(dict.fromkeys([*pool, *(point for own in around for point in own)]))
    if runners_up and len(costs) + count < _RANDOM_AT_FIRST:
        # The next batch is random too, and so is known already.
        return pool[:count] + propose(candidates, {**costs, **dict.fromkeys(pool[:count])}, count, seed)
    if len(costs) < _RANDOM_AT_FIRST or not leaders or len(pool) <= count:
        return pool[:count]
    # The compilers have all cores, and threads that wait for each other then take far longer than one.
    with _blas_lock, threadpool_limits(1, "blas"):
        hopes = _hopes(candidates, _thinned(_scores(costs), random), pool)
    ranked = [pool[place] for place in np.argsort(-hopes, kind="stable")]
    # Half of a batch refines the best point that still has untried neighbours.
    near = set(next(filter(None, around), []))
    refining = [point for point in ranked if point in near]
    chosen = list(dict.fromkeys([*refining[: count // 2], *ranked]))[:count]
    in_turn = (point for pair in zip(refining, ranked, strict=False) for point in pair)
    return list(dict.fromkeys([*chosen, *in_turn, *ranked]))[: count + runners_up]


def _scores(costs: Mapping[Point, float | None]) -> dict[Point, float]:
    """Give the best point 1 and a failure 0. A ratio keeps very slow points from swamping the rest."""
    known = [cost for cost in costs.values() if cost is not None]
    best, worst = min(known), max(known)

    def score(cost: float | None) -> float:
        if cost is None:
            return 0.0
        if best > 0:
            return best / cost
        if worst < 0:
            return cost / best
        return 1 - (cost - best) / (2 * (worst - best) or 1)

    return {point: score(costs[point]) for point in sorted(costs)}


def _thinned(scores: dict[Point, float], random: np.random.Generator) -> dict[Point, float]:
    if len(scores) <= _MOST_FITTED:
        return scores
    half, ordered = _MOST_FITTED // 2, sorted(scores, key=scores.__getitem__, reverse=True)
    others = [ordered[half + place] for place in random.permutation(len(ordered) - half)[:half]]
    return {point: scores[point] for point in (*ordered[:half], *others)}


def _hopes(candidates: Candidates, scores: Mapping[Point, float], pool: Sequence[Point]) -> Any:
    """Return for each point of `pool` the predicted score, plus a multiple of its uncertainty."""
    tried, targets = list(scores), np.array(list(scores.values()))
    targets = (targets - targets.mean()) / (targets.std() or 1)
    inverse = np.linalg.inv(_likeness(candidates, tried, tried) + _NOISE * np.eye(len(tried)))
    likeness = _likeness(candidates, pool, tried)
    weights = likeness @ inverse
    variances = 1 - (weights * likeness).sum(axis=1)
    return weights @ targets + _OPTIMISM * np.sqrt(variances.clip(0))


def _likeness(candidates: Candidates, points: Sequence[Point], others: Sequence[Point]) -> Any:
    """Two points are the less alike the more axes they differ in, and the further apart they are there."""
    distances = np.zeros((len(points), len(others)), np.float32)
    columns = (np.array(each, np.float32).T for each in (points, others))
    for own, other, length, is_ordered in zip(
        *columns, candidates.lengths, candidates.are_ordered, strict=True
    ):
        apart = np.abs(own[:, None] - other)
        distances += apart > 0
        if is_ordered and length > 1:
            distances += apart * (2 / (length - 1))
    return np.exp(-distances / sum(length > 1 for length in candidates.lengths))
