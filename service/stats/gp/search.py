"""Find the evidence's highest hills, on rows few enough for many climbs."""

from collections.abc import Iterable

import numpy as np

from service.stats.gp.arrays import Array
from service.stats.gp.ascent import Landscape, Point, Summit, climb
from service.stats.gp.evidence import Singular
from service.stats.gp.starts import starts

ROUGH = 0.03
"""The tolerance for a climb that only has to find the right hill."""


def search(landscape: Landscape, z: Array, y: Array, tolerance: float, seed: int) -> list[Summit]:
    """The distinct summits above the most promising starts, highest first."""
    space = landscape.space
    families = starts(space, z, y, np.random.default_rng(seed))
    best = sorted((highest(landscape, family) for family in families), key=lambda pair: -pair[1])
    return summits(landscape, [vector for vector, _ in best[: _tries(landscape, z)]], tolerance)


def _tries(landscape: Landscape, z: Array) -> int:
    space = landscape.space
    leaves = len(space.asked.leaves())
    if len(space.parameters) > 40:
        return 2
    if leaves == 1 and not space.lengths.any():
        return 1 if len(z) > 500 else 3
    return (6 if len(z) <= 150 else 3) + 2 * (leaves - 1)


def highest(landscape: Landscape, vectors: Iterable[Array]) -> tuple[Array, float]:
    """The best of the vectors, and its height."""
    points = (Point(landscape, vector) for vector in vectors)
    return max(((each.vector, each.height) for each in points), key=lambda pair: pair[1])


def summits(
    landscape: Landscape, vectors: list[Array], tolerance: float, known: Iterable[Summit] = ()
) -> list[Summit]:
    """The distinct summits above the vectors, with those known, highest first."""
    found = list(known)
    for vector in vectors:
        summit = climb(landscape, vector, tolerance, found)
        if summit and all(abs(summit.height - other.height) > tolerance / 10 for other in found):
            found.append(summit)
    if found:
        return sorted(found, key=lambda summit: -summit.height)
    # Without noise, more rows need more of it than rounding allowed the fewer that gave the starts.
    noisier = [landscape.space.clip(np.append(each[:-1], each[-1] + 1)) for each in vectors]
    if not any(new[-1] > old[-1] for new, old in zip(noisier, vectors, strict=True)):
        raise Singular
    return summits(landscape, noisier, tolerance)
