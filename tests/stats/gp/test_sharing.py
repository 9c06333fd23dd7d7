"""Sharing work among threads and blocks of rows changes no answer."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from service.stats import contributions
from service.stats.gp.kernel import Kernel
from service.stats.kinds.gaussian_process import GaussianProcess
from service.stats.sample import Blocks, Sample
from tests.stats.gp.cases import wavy


def test_fits_side_by_side_equal_those_in_turn():
    x, y = wavy(600)
    sample, learner = Sample(x, y[:, None]), GaussianProcess(Kernel())
    model = learner.fit(sample).model
    plain = GaussianProcess(Kernel(), starts=model.processes)
    parts = [sample.take(np.arange(first, first + 520)) for first in (0, 40, 80)]
    together = learner.warm(model, sample).fit_all(iter(parts))
    for part, (own, fit) in zip(parts, together, strict=True):
        assert own is part
        assert_array_equal(fit.model.predict(sample), plain.fit(part).model.predict(sample))
    assert not list(learner.fit_all([]))


def test_a_rows_contributions_do_not_depend_on_the_other_rows():
    x, y = wavy(400)
    fit = GaussianProcess(Kernel()).fit(Sample(x, np.column_stack([y, y**2])))
    blocks = Blocks.of([np.array([0, 2]), np.array([1])])

    def values(z):
        rng = np.random.default_rng(0)
        return contributions.sampled(fit.model, z, fit.z, blocks, 9, rng, lambda *_: None).values

    assert_allclose(values(fit.z)[::190], values(fit.z[::190]), atol=1e-9)
