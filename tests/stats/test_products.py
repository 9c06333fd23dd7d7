import numpy as np
import pytest
from sklearn.preprocessing import scale

from service.stats import products
from service.stats.sample import Sample
from service.stats.scaler import standardise


@pytest.mark.parametrize("shape", [(7, 3), (9001, 160), (3, 400_000)])
def test_work_in_pieces_gives_what_one_call_gives(shape):
    rng = np.random.default_rng(0)
    x, rows = rng.normal(size=shape), rng.integers(shape[0], size=shape[0] + 1)
    tall = x if len(x) > x.shape[1] else x.T
    other = rng.normal(size=(tall.shape[1], min(tall.shape)))
    assert np.array_equal(products.taken(x, rows), x[rows])
    assert np.allclose(products.gram(tall), np.einsum("ij,ik->jk", tall, tall))
    assert np.allclose(products.product(tall, other), tall @ other)
    assert np.allclose(products.column_squares(x), (x**2).sum(0))


@pytest.mark.parametrize("n", [30, 4000, 300_000])
@pytest.mark.parametrize("count", [1, 11])
def test_subsets_cross_products_are_each_ones_own(n, count):
    rng = np.random.default_rng(n)
    z, subsets = rng.normal(size=(n, 3)), rng.random((count, n)) < rng.random((count, 1))
    expected = [z[rows].T @ z[rows] for rows in subsets]
    assert products.grams_of(z, subsets) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("gaps", [False, True])
def test_a_large_table_is_standardised_as_scikit_learn_does(gaps):
    x = np.random.default_rng(1).normal(5, 3, size=(30_001, 40))
    if gaps:
        x[::7, 3] = np.nan
    expected = scale(np.where(np.isnan(x), np.nanmean(x, axis=0), x))
    sample = Sample(x, x[:, :1])
    scaler, z = standardise(sample)
    assert np.allclose(z, expected)
    assert np.allclose(scaler(sample), expected)
