"""One fit: the method that suits its size and kernel, applied to learning and to conditioning."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from service.errors import Invalid
from service.stats.gp import conditioning, exact, learning, monomials, weight_space
from service.stats.gp.arrays import Array, Indices
from service.stats.gp.evidence import Singular
from service.stats.gp.kernel import Kernel
from service.stats.gp.space import Space

MAX_UNKNOWNS = 500

Setting = tuple[Kernel, float]
"""A kernel with every parameter filled in, and a noise SD."""


def method_for(n: int, p: int, kernel: Kernel) -> str:
    size = monomials.count(kernel, p)
    if size is not None and size <= min(max(n, 200), weight_space.MAX_MONOMIALS):
        return "weight_space"
    return "exact" if n <= exact.MAX_ROWS else "inducing_points"


class Task:
    """z is standardised, y is centred, and periods are in feature SDs."""

    def __init__(
        self, asked: Kernel, noise_sd: float | None, z: Array, y: Array, seed: int
    ) -> None:
        self.asked, self.noise_sd, self.z, self.y, self.seed = asked, noise_sd, z, y, seed
        if (count := asked.unknowns(z.shape[1])) > MAX_UNKNOWNS:
            raise Invalid(
                "too_many_parameters",
                f"The kernel would learn {count:,} parameters, and the most is {MAX_UNKNOWNS}. "
                "Set `ard` to false, or give the kernel fewer `features`.",
            )
        self.method = method_for(len(z), z.shape[1], asked)

    @cached_property
    def _reduced(self) -> Array:
        return weight_space.reduce_rows(self.asked, self.z, self.y)

    def solve(
        self, rows: Indices | None, earlier: Setting | None, means_only: bool
    ) -> tuple[learning.Learned, conditioning.Conditioned]:
        """Learn from these rows, or from all, and condition on all."""
        learned = self._learn(rows, earlier)
        for _ in range(8 if self.noise_sd is None else 0):
            try:
                return learned, self._condition(learned, means_only)
            except Singular:  # data without noise: more rows need more than rounding allowed fewer
                learned = replace(learned, noise_sd=3 * learned.noise_sd)
        return learned, self._condition(learned, means_only)

    def _learn(self, rows: Indices | None, earlier: Setting | None) -> learning.Learned:
        if self.noise_sd is not None and not self.asked.unknowns(self.z.shape[1]):
            return learning.Learned(self.asked, self.noise_sd)
        z, y = (self.z, self.y) if rows is None else (self.z[rows], self.y[rows])
        distinct = learning.without_copies(z, y)
        z, y = z[distinct], y[distinct]
        finite = self.method == "weight_space"
        y_sd = float(np.std(self.y)) or 1.0
        space = Space(self.asked, self.noise_sd, z, y_sd, noise_floor=1e-9 if finite else 1e-4)
        warm = space.pack(*earlier) if earlier else None
        if not finite:
            return learning.on_ladder(space, z, y, warm, self.seed)
        every_row = len(y) == len(self.y)
        reduced = self._reduced if every_row else weight_space.reduce_rows(self.asked, z, y)
        objective = weight_space.objective(self.asked, reduced, *z.shape)
        return learning.in_weight_space(space, objective, z, y, warm, self.seed)

    def _condition(self, learned: learning.Learned, means_only: bool) -> conditioning.Conditioned:
        kernel, noise_sd = learned.kernel, learned.noise_sd
        if self.method == "weight_space":
            return conditioning.in_weight_space(kernel, noise_sd, self._reduced, *self.z.shape)
        if self.method == "exact":
            return conditioning.exactly(kernel, noise_sd, self.z, self.y, means_only)
        return conditioning.on_points(kernel, noise_sd, self.z, self.y, self.seed)
