import numpy as np
import pytest

from service.stats.losses import Loss
from service.stats.model import Model
from service.stats.sample import Blocks
from service.stats.scaler import Scaler
from service.stats.shuffling import Shuffler, whole_columns


@pytest.mark.parametrize("n", [2, 3, 32, 257])
@pytest.mark.parametrize("cells", ["normal", "tied", "offset", "heavy"])
def test_each_rows_term_is_its_mean_loss_as_scored_row_and_as_donor(n, cells):
    rng = np.random.default_rng(n)
    z, y = rng.normal(size=(n, 4)), rng.normal(size=(n, 2))
    weights = np.array([[1.0, 0], [-2, 1], [0, 0], [0.5, -1]])
    z, y = {
        "normal": (z, y),
        "tied": (z.round(), y.round()),
        "offset": (z + 1e4, y + 1e4 * weights.sum(0)),
        "heavy": (z**9, y**9),
    }[cells]
    model = Model(Scaler(np.zeros(4), np.ones(4)), np.zeros(2), weights)
    blocks = Blocks.of([np.array([3]), np.array([2]), np.array([0, 1])])
    shuffler = Shuffler(model, z, Loss.of("mae", y), whole_columns, None, rng)
    residuals, found = y - z @ weights, shuffler.terms(blocks)
    for block in range(3):
        part = z[:, blocks[block]] @ weights[blocks[block]]
        losses = np.abs((residuals + part)[:, None] - part)
        expected = losses.mean(1) - np.abs(residuals) + losses.mean(0) - losses.mean((0, 1))
        assert found[:, block] == pytest.approx(expected, abs=1e-8)
    assert not found[:, 1].any()
    assert shuffler.rises(blocks) == pytest.approx(found.mean(0), abs=1e-8)
