"""The rise in loss when part of each row is swapped for another row's.

For a linear model, with residuals r and that part's contribution c, the expectation over all
permutations is the mean over every i and k of loss(r_i + c_i - c_k), and needs no draws.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from service.stats.arrays import Floats, Ints, chunks
from service.stats.losses import Loss
from service.stats.model import Model
from service.stats.sample import Blocks

DRAWS = 20
Part = Callable[[Floats, Blocks], Floats]
"""From standardised rows to the part of each block's columns that is shuffled."""


def whole_columns(z: Floats, blocks: Blocks) -> Floats:
    columns = blocks.columns
    side_by_side = bool((np.diff(columns) == 1).all())
    return z[:, columns[0] : columns[-1] + 1] if side_by_side else z[:, columns]


def is_exact(model: Model, loss: Loss) -> bool:
    return model.weights is not None and loss.base in ("mae", "mse")


@dataclass(frozen=True)
class Shuffler:
    model: Model
    z: Floats
    loss: Loss
    part: Part
    donors: Floats | None
    """The rows that give the new values, if not those of `z`."""
    rng: Generator

    @cached_property
    def scores(self) -> Floats:
        return self.model.scores(self.z)

    @cached_property
    def unshuffled(self) -> Floats:
        return self.loss(self.model.respond(self.scores))

    def prepare(self) -> None:
        """Make the random draws, which threads must not."""
        if not is_exact(self.model, self.loss):
            _ = self._draws

    def rises(self, blocks: Blocks) -> Floats:
        """(blocks, outputs): the mean rise."""
        if not (is_exact(self.model, self.loss) and self.loss.base == "mae"):
            rises: Floats = self.terms(blocks, as_donors=False).mean(0)
            return rises
        a, b = self._sides(blocks)
        a.sort()
        b = np.sort(b)
        pooled = np.concatenate([a, b], axis=-1)
        pooled.sort()
        across = _pair_sum(pooled) - _pair_sum(a) - _pair_sum(b)
        return self._zero_if_unused(
            across / (a.shape[-1] * b.shape[-1]) - self.unshuffled.mean(0), b
        )

    def terms(self, blocks: Blocks, as_donors: bool = True) -> Floats:
        """(rows, blocks, outputs), whose mean is the rise and whose spread is its error.

        A row counts twice in that error: as the row that is scored, and as a donor. The second
        part adds nothing to the mean.
        """
        if exact := is_exact(self.model, self.loss):
            a, b = self._sides(blocks)
            both = _absolute(a, b) if self.loss.base == "mae" else _squared(a, b)
            own, given = (side.transpose(2, 0, 1) for side in both)
        else:
            own, given = self._sampled(blocks, as_donors)
        terms: Floats = own - self.unshuffled[:, None]
        if as_donors:
            terms += given
            terms -= given.mean(0)
        return self._zero_if_unused(terms, b) if exact else terms

    @staticmethod
    def _zero_if_unused(rises: Floats, contributions: Floats) -> Floats:
        """Rounding must not give a feature with no weight an importance."""
        if not contributions[..., 0].all():
            rises *= contributions.any(-1)
        return rises

    def _contributions(self, z: Floats, blocks: Blocks) -> Floats:
        """(blocks, outputs, rows)"""
        assert self.model.weights is not None
        weights = self.model.weights[blocks.columns, :, None]
        each: Floats = np.multiply(self.part(z, blocks).T[:, None], weights, order="C")
        return each if len(each) == len(blocks) else np.add.reduceat(each, blocks.bounds[:-1])

    def _sides(self, blocks: Blocks) -> tuple[Floats, Floats]:
        """A shuffled residual is one value of the first less one of the second."""
        own = self._contributions(self.z, blocks)
        given = own if self.donors is None else self._contributions(self.donors, blocks)
        return own + (self.loss.y - self.scores).T, given

    @cached_property
    def _draws(self) -> Ints:
        """(draws, rows) donors: rotations of one random order, and all of them if they are few."""
        n, m = len(self.z), len(self.z if self.donors is None else self.donors)
        order = self.rng.permutation(m)
        place = np.argsort(order) if self.donors is None else np.arange(n)
        turns = np.arange(m) if m <= DRAWS else self.rng.choice(np.arange(1, m), DRAWS, False)
        draws: Ints = order[(place + turns[:, None]) % m]
        return draws

    @cached_property
    def _receivers(self) -> Ints:
        """(draws, donors): the place among all draws at which each row was given."""
        return self._draws.argsort(1) + len(self.z) * np.arange(len(self._draws))[:, None]

    @cached_property
    def _replaced(self) -> list[Callable[[Ints, Floats, Floats, Ints], Floats]]:
        return [process.shuffled(self.z) for process in self.model.processes]

    def _sampled(self, blocks: Blocks, as_donors: bool) -> tuple[Floats, Floats]:
        draws = self._draws
        own = np.empty((len(self.z), len(blocks), self.scores.shape[1]))
        given = np.zeros_like(own)
        for some in chunks(len(blocks), draws.size * self.scores.shape[1], 1 << 17):
            losses = self.loss(self.model.respond(self._shuffled_scores(blocks.part(some))))
            own[:, some] = losses.mean(1).transpose(1, 0, 2)
            if as_donors:
                by_donor = losses.reshape(len(losses), draws.size, -1).take(self._receivers, 1)
                given[:, some] = by_donor.mean(1).transpose(1, 0, 2)
        if self.donors is None and len(draws) < len(self.z):  # one time in n a row draws itself
            own += (self.unshuffled[:, None] - own) / len(self.z)
        return own, given

    def _shuffled_scores(self, blocks: Blocks) -> Floats:
        """(blocks, draws, rows, outputs)"""
        source = self.z if self.donors is None else self.donors
        if self.model.weights is not None:
            own, given = (
                self._contributions(rows, blocks).transpose(0, 2, 1) for rows in (self.z, source)
            )
            return (self.scores - own)[:, None] + given.take(self._draws, 1)
        kept, given = (
            self.z[:, blocks.columns] - self.part(self.z, blocks),
            self.part(source, blocks),
        )
        found = np.empty((len(blocks), *self._draws.shape, len(self._replaced)))
        for block in range(len(blocks)):
            at = slice(blocks.bounds[block], blocks.bounds[block + 1])
            for k, means in enumerate(self._replaced):
                found[block, ..., k] = means(blocks[block], kept[:, at], given[:, at], self._draws)
        return found


def _pair_sum(ordered: Floats) -> Floats:
    """The sum of |v_i - v_k| over pairs i < k, from sorted values."""
    count = ordered.shape[-1]
    return ordered @ np.arange(1.0 - count, count, 2)


def _squared(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """For each value of a, its mean squared distance from those of b; and the reverse."""

    def to(values: Floats, others: Floats) -> Floats:
        spread: Floats = others.var(-1, keepdims=True)
        return np.asarray((values - others.mean(-1, keepdims=True)) ** 2 + spread)

    return to(a, b), to(b, a)


def _absolute(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The same for the absolute distance, where both sides have n values.

    A value v with c of the other side's values below it, whose sum is s, lies at a mean distance
    of (v (2c - n) + total - 2s) / n.
    """
    n = a.shape[-1]
    pooled = np.concatenate([a, b], axis=-1).reshape(-1, 2 * n)
    lines = np.arange(len(pooled))[:, None]
    order = _nearly_sorted(pooled)
    from_b = order >= n
    order += 2 * n * lines
    sums = np.zeros((len(pooled), n + 1), complex)  # so that one pass serves both sides
    sides, starts = [], np.arange(n) + (n - 1) * lines
    for mine, part in ((~from_b, sums.real), (from_b, sums.imag)):
        ranks = np.flatnonzero(mine).reshape(-1, n)
        places = order.take(ranks)
        part[:, 1:] = values = pooled.take(places)
        ranks -= starts
        sides.append((places, values, ranks))
    for some in sums if n > 1000 else [sums]:  # NumPy keeps its lock for a few lines, however long
        some.cumsum(-1, out=some)
    sums -= sums[:, -1:] / 2
    for (places, values, below), other in zip(sides, (np.imag, np.real), strict=True):
        # `below` is c, counted from where its line starts in `sums`.
        values *= below - ((n + 1) * lines + n / 2)
        values -= other(sums.take(below))
        pooled.ravel()[places] = values
    pooled *= 2 / n
    return pooled[:, :n].reshape(a.shape), pooled[:, n:].reshape(b.shape)


def _nearly_sorted(values: Floats) -> Ints:
    """Each line's `argsort`, at a third of the cost: a value's last bits give way to its place.

    Values that differ only in those bits may swap, which moves their distances by no more.
    """
    last = (1 << values.shape[1].bit_length()) - 1
    keys: Ints = values.view(np.int64) & ~last
    keys |= np.arange(values.shape[1])
    keys.view(float).sort()
    keys &= last
    return keys
