"""Interventional Shapley values: each feature's share of a row's distance from the mean output."""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from numpy.random import Generator

from service.stats import threads
from service.stats.arrays import Floats, Ints, Progress, chunks, ratio
from service.stats.gp.replacing import Walker
from service.stats.model import Model
from service.stats.sample import Blocks

_MOST_CELLS = 1 << 22
"""Rows x points x blocks, of the rows that walk together."""
_SHARED_CELLS = 1 << 14
"""Rows x points, from which a step is long enough for a second thread to help."""


@dataclass(frozen=True)
class Contributions:
    base: Floats
    """(outputs,)"""
    values: Floats
    """(rows, outputs, blocks)"""
    errors: Floats | None = None


def is_exact(model: Model) -> bool:
    return all(process.quadratic_form() is not None for process in model.processes)


def of_linear(model: Model, z: Floats, blocks: Blocks) -> Contributions:
    """The background's mean is 0 in standardised units."""
    assert model.weights is not None
    each = z[:, None, blocks.columns] * model.weights[blocks.columns].T
    return Contributions(model.intercept, blocks.total(each))


def of_quadratic(model: Model, z: Floats, background: Floats, blocks: Blocks) -> Contributions:
    """For b.z + z'Az, and u = z - m: (b + 2Am)_j u_j + u_j (Au)_j, less the background's mean.

    Each product of two features is shared equally between them.
    """
    centre, found = background.mean(0), []
    u, others = z - centre, background - centre
    for process in model.processes:
        form = process.quadratic_form()
        assert form is not None
        b, a = form
        each = u * b
        if a.any():
            each += u * (2 * a @ centre + u @ a) - (others * (others @ a)).mean(0)
        found.append(blocks.total(each[:, blocks.columns]))
    return Contributions(model.scores(background).mean(0), np.stack(found, axis=1))


@threads.single()
def sampled(
    model: Model,
    z: Floats,
    background: Floats,
    blocks: Blocks,
    draws: int,
    rng: Generator,
    progress: Progress,
) -> Contributions:
    """A draw turns a background row into the row, block by block, in an order and its reverse.

    The drawn rows' mean output misses the whole background's by a known amount. That is shared
    among the blocks in proportion to their variances, so that the sum is exact.
    """
    outputs = model.scores(background)
    # Evenly through the sorted outputs, which leaves little to share.
    places = (np.arange(draws) + rng.random()) * len(background) / draws
    starts = np.argsort(outputs[:, 0], kind="stable")[places.astype(np.intp)]
    orders = [rng.permutation(len(blocks)) for _ in starts]
    total, squares = np.zeros((2, len(z), len(model.processes), len(blocks)))
    groups = [blocks[block] for block in range(len(blocks))]
    points = max(len(process.weights) for process in model.processes)
    parts = list(chunks(len(z), points, min(1 << 16, _MOST_CELLS // len(blocks))))
    each = threads.mapped if len(z) * points >= _SHARED_CELLS else map
    for part, (rows, k) in enumerate(product(parts, range(len(model.processes)))):
        walk = model.processes[k].walker(z[rows], groups)
        drawn = each(partial(_both_ways, walk), zip(background[starts], orders, strict=True))
        for done, steps in enumerate(drawn, part * draws + 1):
            total[rows, k] += steps
            squares[rows, k] += steps**2
            progress(done, len(parts) * len(model.processes) * draws)
    values, base = total / draws, outputs.mean(0)
    variance = np.maximum(squares / draws - values**2, 0) / (draws - 1)
    shares = ratio(variance, variance.sum(2, keepdims=True), 1 / len(blocks))
    values += shares * (model.scores(z) - base - values.sum(2))[:, :, None]
    return Contributions(base, values, np.sqrt(variance))


def _both_ways(walk: Walker, draw: tuple[Floats, Ints]) -> Floats:
    """(rows, blocks): the change in the mean as each block takes the row's own values."""
    start, order = draw
    there, back = (np.diff(walk(start, way))[:, np.argsort(way)] for way in (order, order[::-1]))
    steps: Floats = (there + back) / 2
    return steps
