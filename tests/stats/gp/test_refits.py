"""The shortcuts of refits change no answer."""

import numpy as np
from numpy.testing import assert_array_equal

from service.stats.gp.kernel import Kernel
from service.stats.kinds.gaussian_process import GaussianProcess
from service.stats.sample import Sample
from tests.stats.gp.cases import wavy


def test_fits_side_by_side_equal_those_in_turn():
    x, y = wavy(500)
    sample, learner = Sample(x, y[:, None]), GaussianProcess(Kernel())
    model = learner.fit(sample).model
    plain = GaussianProcess(Kernel(), starts=model.processes)
    parts = [sample.take(np.arange(first, first + 420)) for first in (0, 40, 80)]
    together = learner.warm(model, sample).fit_all(iter(parts))
    for part, (own, fit) in zip(parts, together, strict=True):
        assert own is part
        assert_array_equal(fit.model.predict(sample), plain.fit(part).model.predict(sample))
    assert not list(learner.fit_all([]))
