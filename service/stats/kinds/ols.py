"""Least squares by SVD, with its exact t intervals."""

from dataclasses import dataclass

import numpy as np

from service.stats.arrays import Floats
from service.stats.kinds.ridge import exact_held_out
from service.stats.learner import Fit, Learner
from service.stats.model import Model
from service.stats.posterior import Posterior
from service.stats.sample import Sample
from service.stats.scaler import standardise, without_confounds
from service.stats.spectrum import Spectrum, decomposition_seconds


def _is_poor(spectrum: Spectrum, free: int) -> bool:
    """Otherwise the cross-product, which is faster than the SVD, loses under four digits."""
    values = spectrum.values
    return len(values) < free or bool(free and values[0] > 1e4 * values[-1])


@dataclass(frozen=True)
class LeastSquares(Learner):
    has_distribution = True
    shares_work = True

    def fit(self, sample: Sample) -> Fit:
        scaler, z = standardise(sample)
        design = z
        if sample.references is not None:  # each other level is measured against the first
            design = z.copy()
            design[:, sample.references] = 0
        spectrum = Spectrum(design)
        used = np.asarray(design.any(0))
        free = int(used.sum())
        if _is_poor(spectrum, free):
            spectrum = Spectrum(design, precise=True)
        rank, mean = len(spectrum.values), sample.y.mean(0)
        y, none = sample.y - mean, np.zeros(len(mean))
        projection = spectrum.project(y)
        weights = spectrum.expand(spectrum.gains(none) * projection)
        # A step of iterative refinement wins back a digit.
        weights += spectrum.expand(spectrum.gains(none) * spectrum.project(y - design @ weights))
        weights[~used] = 0

        def posterior() -> Posterior:
            # The confounds' share of the target cannot move the weights, but a new row has it.
            residuals = y - design @ weights
            own, taken = without_confounds(residuals, sample.confounds)
            df = max(len(z) - rank - 1 - taken, 1)
            noise = (own**2).sum(0) / df + 1e-26 * (sample.y**2).mean(
                0
            )  # an exact fit still rounds
            return Posterior(
                basis=spectrum.v * used[:, None],
                eigenvalues=spectrum.values,
                variances=noise / spectrum.values[:, None],
                spread=np.zeros((len(mean), rank, 0)),
                rest=none,
                noise_sd=np.sqrt((residuals**2).sum(0) / df),
                rows=len(z),
                df=float(df),
            )

        model = Model(
            scaler,
            mean,
            weights=weights,
            penalty=none,
            effective_parameters=none + rank,
            repeats=None if sample.groups is None else "cluster_robust",
            faults=("collinear_features",) if rank < free else (),
        )
        held_out = exact_held_out(spectrum, sample, projection, none)
        return Fit(model, z, held_out, posterior, (spectrum, projection))

    def only_shrinks(self, sample: Sample) -> bool:
        return sample.references is None

    def gains(
        self, spectrum: Spectrum, sample: Sample, projection: Floats, varying: int
    ) -> Floats | None:
        return None if _is_poor(spectrum, varying) else spectrum.gains(np.zeros(1))

    def seconds(self, n: int, p: int, outputs: int) -> float:
        return 4 * decomposition_seconds(n, p)

    def fewest_rows(self, p: int) -> int:
        return p + 2

    def ridge_penalty(self) -> float:
        return 0.0
