"""Starts at short length scales, for detail that a search on a few random rows overlooks."""

from math import log

import numpy as np

from service.stats.gp import conditioning, exact
from service.stats.gp.arrays import Array, Indices, row_squares
from service.stats.gp.ascent import Landscape
from service.stats.gp.covariance import covariance
from service.stats.gp.evidence import Singular
from service.stats.gp.kernel import Kernel
from service.stats.gp.search import ROUGH, highest, search
from service.stats.gp.space import Space

_RESIDUALS = 4000


def among_neighbours(
    space: Space, z: Array, y: Array, coarse: Array, size: int, seed: int
) -> list[Array]:
    """The summit for `size` rows that lie close together, if it is finer than `coarse`."""
    columns = _busy_columns(space.unpack(coarse)[0], z.shape[1])
    if not space.lengths.any() or (size / len(y)) ** (1 / len(columns)) > 0.65:
        return []  # in many dimensions the nearest rows are hardly nearer than any others
    x = z[:, columns]
    rows = np.sort(np.argsort(row_squares(x - np.median(x, axis=0)), kind="stable")[:size])
    landscape = Landscape(space, exact.objective(space.asked, z[rows], y[rows]))
    try:
        found = search(landscape, z[rows], y[rows], ROUGH, seed)[0]
    except Singular:
        return []
    shorter = (found.vector - coarse)[space.lengths].min() < log(0.6)
    return [found.vector] if shorter and found.height > highest(landscape, [coarse])[1] + 5 else []


def _busy_columns(kernel: Kernel, p: int) -> list[int]:
    """The fewest columns that one of the kernel's terms mainly varies along."""
    choices: list[list[int]] = []
    for leaf in kernel.leaves():
        lengths = np.broadcast_to(leaf.length_scale or 1.0, len(leaf.columns(p)))
        choices.append(np.array(leaf.columns(p))[lengths < 3 * lengths.min()].tolist())
    return min(choices, key=len)


def along_a_column(space: Space, z: Array, y: Array, coarse: Array, fitted: Indices) -> list[Array]:
    """With ARD: a start for the column along which neighbours' residuals agree most, if any do."""
    columns = {k: each.column for k, each in enumerate(space.parameters) if each.column is not None}
    if not columns:
        return []
    kernel, noise_sd = space.unpack(coarse)
    try:
        found = conditioning.exactly(kernel, noise_sd, z[fitted], y[fitted], means_only=True)
    except Singular:
        return []
    some = slice(None, None, 1 + len(y) // _RESIDUALS)
    errors = y[some] - covariance(kernel, z[some], z[fitted]) @ found.weights
    errors -= errors.mean()
    orders = {k: np.argsort(z[some, j], kind="stable") for k, j in columns.items()}
    place = max(orders, key=lambda k: errors[orders[k][1:]] @ errors[orders[k][:-1]])
    x, errors = z[some, columns[place]][orders[place]], errors[orders[place]]
    agreement = np.correlate(errors, errors, "full")[len(errors) :] / (errors @ errors)
    if not agreement[0] > 3 / len(errors) ** 0.5:
        return []
    lag = 1 + int(np.argmax(agreement < agreement[0] / 2))
    start = np.where(space.scales, space.units, coarse)
    start[list(columns)] = np.maximum(coarse, space.units + log(3))[list(columns)]
    start[place] = log(max(2 * float(np.median(x[lag:] - x[:-lag])), 1e-300))
    start[-1] = log(errors.std() * (1 - agreement[0]) ** 0.5)
    return [space.clip(start)]
