"""Roughly how long importances take, for deciding where they run and what to refuse."""

from service.stats.kinds.gaussian_process import GaussianProcess
from service.stats.learner import Learner
from service.stats.sample import Sample
from service.stats.shuffling import DRAWS
from service.stats.spectrum import decomposition_seconds


def seconds(
    method: str,
    metric: str,
    kind: str,
    learner: Learner | None,
    fitted: int,
    test: Sample,
    blocks: int,
    share: float = 1.0,
) -> float:
    """Of one trial that scores a share of `test`, with a model of `fitted` rows."""
    _, p, outputs = test.shape
    cells = len(test) * share * blocks * outputs
    scoring = 2e-7 if metric == "auc" else 3e-8
    if method in ("permutation", "conditional"):
        extra = decomposition_seconds(fitted, p) * 3 if method == "conditional" else 0.0
        if kind == "gaussian_process":
            separable = isinstance(learner, GaussianProcess) and learner.kernel.type == "rbf"
            draws = 3 if separable else DRAWS  # its draws share their kernel values
            return extra + draws * (blocks * outputs * 5e-5 + cells * min(fitted, 2000) * 8e-9)
        return extra + cells * (DRAWS * scoring if test.classes else 4e-8)
    assert learner is not None
    if method == "drop_column":
        if learner.shares_work:
            return (1 + outputs) * decomposition_seconds(fitted, p) + cells * scoring
        return blocks * learner.seconds(fitted, p, outputs) / 5
    simple = learner.alone()
    if simple.ridge_penalty() is not None or (kind == "logistic" and outputs == 1):
        return fitted * p * (2e-7 if test.classes else 1e-8) + cells * scoring
    return blocks * simple.seconds(fitted, 1, outputs)
