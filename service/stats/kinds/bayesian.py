"""Bayesian linear regression: a flat intercept, and w ~ N(0, noise^2 / penalty)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from service.stats.arrays import Floats
from service.stats.kinds.ridge import Ridge, exact_held_out
from service.stats.learner import Fit, Learner
from service.stats.model import Model
from service.stats.posterior import Posterior
from service.stats.repeats import independent_rows
from service.stats.sample import Sample
from service.stats.scaler import standardise, without_confounds
from service.stats.spectrum import Spectrum, decomposition_seconds

_SPREAD_RANK = 6
_LOG_RANGE = (-45.0, 20.0)
"""Of penalty / p."""


@dataclass(frozen=True)
class _Belief:
    """One output's posterior over a grid of penalties."""

    penalties: Floats
    shares: Floats
    noise: Floats
    """The expected noise variance at each penalty."""
    log_evidence: float
    settled: bool = True


@dataclass(frozen=True)
class _Evidence:
    """All that the likelihood needs of one output."""

    values: Floats
    squares: Floats
    """(U'y)^2"""
    outside: float
    n: int
    p: int

    def quadratic(self, penalties: Floats) -> Floats:
        """y' (I + ZZ' / penalty)^-1 y"""
        inside: Floats = self.squares @ (penalties / (self.values[:, None] + penalties))
        return inside + self.outside

    def log_determinant(self, penalties: Floats) -> Floats:
        total: Floats = np.log1p(self.values[:, None] / penalties).sum(0)
        return total

    def log_marginal(self, penalties: Floats) -> Floats:
        """With the weights, the intercept and the noise (prior 1 / variance) integrated out."""
        half = (self.n - 1) / 2
        fit = half * np.log(np.pi * self.quadratic(penalties))
        constant = float(special.gammaln(half)) - np.log(self.n) / 2
        total: Floats = constant - fit - self.log_determinant(penalties) / 2
        return total

    def marginalized(self) -> _Belief:
        """A uniform prior on the share of variance explained, h = p / (p + penalty)."""

        def log_joint(logs: Floats) -> Floats:
            jacobian = -np.logaddexp(0, logs) - np.logaddexp(0, -logs)
            return np.asarray(self.log_marginal(self.p * np.exp(logs)) + jacobian)

        logs = np.linspace(*_LOG_RANGE, 66)
        for _ in range(2):  # close in on where the mass is, however sharp its peak
            joint = log_joint(logs)
            held = np.flatnonzero(joint > joint.max() - 18)
            logs = np.linspace(logs[max(held[0] - 1, 0)], logs[min(held[-1] + 1, 65)], 66)
        joint, penalties = log_joint(logs), self.p * np.exp(logs)
        mass = np.exp(joint - joint.max())
        evidence = joint.max() + np.log(mass.sum() * (logs[1] - logs[0]))
        noise = self.quadratic(penalties) / max(self.n - 3, 1)
        return _Belief(penalties, mass / mass.sum(), noise, float(evidence))

    def at(self, penalty: float) -> _Belief:
        penalties = np.array([penalty])
        noise = self.quadratic(penalties) / max(self.n - 3, 1)
        return _Belief(penalties, np.ones(1), noise, float(self.log_marginal(penalties)[0]))

    def empirical(self, fixed: float | None) -> _Belief:
        """MacKay's fixed-point iteration for the two precisions (Bishop 2006, 3.5.2)."""
        low, high = self.p * np.exp([-25.0, _LOG_RANGE[1]])
        penalty, settled = fixed or float(self.p), fixed is not None
        for _ in range(0 if settled else 2000):
            kept = self.values / (self.values + penalty)
            length = self.squares @ (kept / (self.values + penalty))
            residual = self.outside + self.squares @ (1 - kept) ** 2
            update = kept.sum() * residual / (self.n - kept.sum()) / length if length else high
            penalty, before = min(max(update, low), high), penalty
            if settled := abs(penalty - before) < 1e-10 * before:
                break
        penalties = np.array([penalty])
        noise = self.quadratic(penalties) / self.n
        evidence = self.n * (np.log(2 * np.pi * noise) + 1) + self.log_determinant(penalties)
        return _Belief(penalties, np.ones(1), noise, float(-evidence[0] / 2), settled)


def _mean_gains(spectrum: Spectrum, beliefs: list[_Belief]) -> Floats:
    return np.column_stack([spectrum.gains(b.penalties) @ b.shares for b in beliefs])


@dataclass(frozen=True)
class BayesianLinear(Learner):
    marginalized: bool = True
    by_output: tuple[float, ...] | None = None

    counts_rows = True
    has_distribution = True
    shares_work = True

    def fit(self, sample: Sample) -> Fit:
        rows, repeats = independent_rows(sample)
        scaler, z = standardise(rows)
        spectrum, mean = Spectrum(z), rows.y.mean(0)
        projection = spectrum.project(rows.y - mean)
        # The confounds' share of the target cannot move the weights, but a new row has it.
        own, taken = without_confounds(rows.y, rows.confounds)
        n, confounded = max(len(z) - taken, 2), ((rows.y - mean - own) ** 2).mean(0)
        beliefs = self._beliefs(spectrum, own, projection, n, int((scaler.sd > 0).sum()))
        gains = _mean_gains(spectrum, beliefs)
        penalty = np.exp([np.log(b.penalties) @ b.shares for b in beliefs])
        faults = [] if all(b.settled for b in beliefs) else ["not_converged"]
        if not self.marginalized and (spectrum.roots @ gains > n - 2).any():
            faults.append("noise_collapsed")
        model = Model(
            scaler,
            mean,
            weights=spectrum.expand(gains * projection),
            penalty=penalty,
            effective_parameters=spectrum.roots @ gains,
            repeats=repeats,
            faults=tuple(faults),
        )
        return Fit(
            model,
            z if rows is sample else None,
            exact_held_out(spectrum, sample, projection, penalty) if rows is sample else None,
            lambda: self._posterior(spectrum, projection, beliefs, n, confounded),
            (spectrum, projection),
        )

    def only_shrinks(self, sample: Sample) -> bool:
        return sample.groups is None

    def gains(self, spectrum: Spectrum, sample: Sample, projection: Floats, varying: int) -> Floats:
        y = sample.y - sample.y.mean(0)
        return _mean_gains(spectrum, self._beliefs(spectrum, y, projection, len(y), varying))

    def _beliefs(
        self, spectrum: Spectrum, y: Floats, projection: Floats, n: int, p: int
    ) -> list[_Belief]:
        # An exact fit still has rounding for noise.
        outside = np.maximum(spectrum.unexplained(y, projection), 1e-30 * (y * y).sum(0) + 1e-300)
        beliefs = []
        for k, left in enumerate(outside):
            evidence = _Evidence(spectrum.values, projection[:, k] ** 2, left, n, max(p, 1))
            fixed = None if self.by_output is None else self.by_output[k]
            if not self.marginalized:
                beliefs.append(evidence.empirical(fixed))
            else:
                beliefs.append(evidence.marginalized() if fixed is None else evidence.at(fixed))
        return beliefs

    def _posterior(
        self,
        spectrum: Spectrum,
        projection: Floats,
        beliefs: list[_Belief],
        n: int,
        confounded: Floats,
    ) -> Posterior:
        p = spectrum.z.shape[1]
        variances, spread = [], []
        for belief, own in zip(beliefs, projection.T, strict=True):
            inverse = 1 / (spectrum.values[:, None] + belief.penalties)
            variances.append(inverse @ (belief.noise * belief.shares))
            means = spectrum.gains(belief.penalties) * own[:, None]
            moves = (means - (means @ belief.shares)[:, None]) * np.sqrt(belief.shares)
            spread.append(moves @ np.linalg.eigh(moves.T @ moves)[1][:, -_SPREAD_RANK:])
        rest = np.array([(b.noise / b.penalties) @ b.shares for b in beliefs])
        return Posterior(
            basis=spectrum.v,
            eigenvalues=spectrum.values,
            variances=np.column_stack(variances),
            spread=np.array(spread),
            rest=rest * (len(spectrum.values) < p),
            noise_sd=np.sqrt(confounded + [b.noise @ b.shares for b in beliefs]),
            rows=n,
            df=max(n - 1.0, 3.0) if self.marginalized else None,
            moment_matched=self.marginalized,
            log_evidence=np.array([b.log_evidence for b in beliefs]),
        )

    def seconds(self, n: int, p: int, outputs: int) -> float:
        return 1.5 * decomposition_seconds(n, p) + 5e-4 * outputs

    def fewest_rows(self, p: int) -> int:
        return 4

    def frozen(self, model: Model) -> Learner:
        assert model.penalty is not None
        return replace(self, by_output=tuple(model.penalty))

    def alone(self) -> Learner:
        return Ridge((0.0,))
