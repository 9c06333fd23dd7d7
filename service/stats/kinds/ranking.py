"""Choosing among penalties as their losses come in, heaviest first."""

import numpy as np

from service.stats.arrays import Bools, Floats


class Ranking:
    """Each task's best step so far, and whether it wants another."""

    def __init__(self, grids: list[Floats], stops: bool) -> None:
        self.grids, self.stops = grids, stops
        self.lengths = np.array([len(grid) for grid in grids])
        self.wanted = np.ones(len(grids), bool)
        self.best = np.zeros(len(grids), np.intp)
        self.least = np.full(len(grids), np.inf)
        self.losses: list[Floats] = []

    def add(self, losses: Floats) -> Bools:
        """Marks the tasks for which this step is the best."""
        better = self.wanted & (losses < self.least)
        self.best[better], self.least[better] = len(self.losses), losses[better]
        self.losses.append(losses)
        self.wanted &= len(self.losses) < self.lengths
        if self.stops and len(self.losses) > 3:
            self.wanted &= ~self._has_passed_its_best()
        return better

    def chosen(self, task: int) -> float:
        return float(self.grids[task][self.best[task]])

    def _has_passed_its_best(self) -> Bools:
        """The last three are clearly worse than the best, or have levelled out after a gain."""
        last = np.array(self.losses[-3:])
        low, high = last.min(0), last.max(0)
        level = (high < low * (1 + 3e-5)) & (self.least < 0.98 * self.losses[0])
        passed: Bools = (low > 1.02 * self.least) | level
        return passed
