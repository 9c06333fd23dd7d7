"""Platt's scaling: the slope and offsets that turn held-out scores into log odds."""

import numpy as np

from service.stats.arrays import Floats
from service.stats.kinds.folded import padded
from service.stats.kinds.smooth import Multinomial
from service.stats.learner import HeldOut
from service.stats.model import Link
from service.stats.sample import Sample


def platt_links(samples: list[Sample], held: list[HeldOut]) -> list[Link]:
    """For samples of the same classes. Two are a multinomial in which one score is always 0."""
    outputs = samples[0].y.shape[1]
    counted = padded([np.ones((1, len(each.rows))) for each in held])
    rows = counted.sum(-1, keepdims=True)
    scores = padded([each.predicted.T for each in held])
    centre = scores.sum(-1, keepdims=True) / rows
    scores = (scores - centre) * counted
    spread = np.maximum(np.sqrt(np.vecdot(scores, scores) / rows[:, 0]).mean(1), 0.05)
    scores /= spread[:, None, None]
    y = padded([_softened(sample)[each.rows].T for sample, each in zip(samples, held, strict=True)])
    if outputs == 1:
        scores, y = np.hstack([scores, 0 * scores]), np.hstack([y, 1 - y])
    slopes, offsets = _newton(Multinomial(y, counted), scores)
    if outputs == 1:
        offsets = offsets[:, :1] - offsets[:, 1:]
    slopes = slopes / spread
    return list(map(Link, slopes.tolist(), offsets - slopes[:, None] * centre[..., 0]))


def _softened(sample: Sample) -> Floats:
    """Labels that leave some doubt, so that separable classes give a finite slope."""
    doubt = sample.classes / (np.bincount(sample.labels)[sample.labels] + 2.0)
    soft: Floats = sample.y + np.minimum(doubt, 0.9)[:, None] * (1 / sample.classes - sample.y)
    return soft


def _newton(loss: Multinomial, scores: Floats) -> tuple[Floats, Floats]:
    """From the best fit with no slope, where it stays if the slope would be negative."""
    found = np.column_stack([np.zeros(len(scores)), loss.start()])
    local = loss(np.broadcast_to(found[:, 1:, None], scores.shape))
    moving = loss.dot(local.slope, scores).ravel() < 0
    size, rows = found.shape[1], loss.train.sum((1, 2))
    for _ in range(100):
        chances = loss.chances(local.slope)
        apart = scores - (chances * scores).sum(1, keepdims=True)
        gradient = np.column_stack([loss.dot(local.slope, scores)[:, 0], local.slope.sum(-1)])
        hessian = np.empty((len(found), size, size))
        hessian[:, 0, 0] = loss.bend(local.slope, local.curvature, scores).ravel()
        hessian[:, 0, 1:] = hessian[:, 1:, 0] = np.vecdot(chances, apart)
        # The 1 holds the offsets' sum, on which nothing else depends.
        hessian[:, 1:, 1:] = (
            chances.sum(-1)[..., None] * np.eye(size - 1) - chances @ chances.mT + 1
        )
        step = np.linalg.solve(hessian + 1e-9 * np.eye(size), gradient[..., None])[..., 0]
        step[~moving] = 0
        moving &= np.vecdot(gradient, step) > 1e-9 * rows
        for _ in range(60):
            trial = found - step
            reached = loss(trial[:, :1, None] * scores + trial[:, 1:, None])
            gain = (local.value - reached.value).ravel()
            overshot = moving & (gain < 0.1 * np.vecdot(gradient, step))
            if not overshot.any():
                break
            step[overshot] /= 2
        found, local = trial, reached
        if not moving.any():
            break
    return np.maximum(found[:, 0], 0), found[:, 1:]
