"""Audit default fits of awkward datasets against an independent multi-start scipy search.

    python benchmarks/audit.py [--datasets 2000] [--families gev gamma]

The search runs Nelder-Mead from several starts on scipy's own densities. An end point counts as
an interior maximum if difference quotients there show a peak, unless an edge with a finite
limit is higher still.
"""

import argparse
import itertools
import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from audit_families import FAMILIES, TRIALS, draw_dataset, standardize
from timing import print_header, print_row

MARGIN = 1e-6
STARTS, ROUNDS = 6, 400
# Beyond this log size, scipy's count densities have ripples of rounding error that pass for peaks.
LARGEST_LOG_SIZE = 11


def loglik(name, points, x):
    """At a stack of points. The unchecked methods are many times faster than the public ones."""
    family = FAMILIES[name]
    values, counts = x
    arguments = family.arguments(*points.T[:, :, None])
    distribution = family.distribution
    if hasattr(distribution, "logpmf"):
        terms = getattr(distribution, "_logpmf", distribution.logpmf)(values, *arguments)
    else:
        shapes, loc, scale = distribution._parse_args(*arguments)
        z, *shapes = np.broadcast_arrays((values - loc) / scale, *shapes)
        low, high = (
            (-np.inf, np.inf) if family.kind == "angle" else distribution._get_support(*shapes)
        )
        terms = np.where(
            (z >= low) & (z <= high), distribution._logpdf(z, *shapes) - np.log(scale), -np.inf
        )
    total = terms @ counts
    return np.where(np.isfinite(total) & (np.abs(points).max(axis=1) < 1e6), total, -1e300)


def nelder_mead(function, starts):
    """Maximise from all the starts in step, so that each round is one call into scipy."""
    count, size = starts.shape
    corners = starts[:, None] + 0.5 * np.eye(size + 1, size, -1)
    values = function(corners.reshape(-1, size)).reshape(count, -1)
    ends, active = starts.copy(), np.arange(count)
    for _ in range(ROUNDS):
        order = np.argsort(-values, axis=1)
        rows = np.arange(len(active))
        corners, values = corners[rows[:, None], order], values[rows[:, None], order]
        ends[active] = corners[:, 0]
        going = (values[:, 0] - values[:, -1] > 1e-9) | (np.ptp(corners, axis=1).max(axis=1) > 1e-3)
        going &= (np.abs(corners[:, 0]).max(axis=1) < 1e3) & (values[:, 0] > -1e299)
        if not going.any():
            break
        active, corners, values, rows = (
            active[going],
            corners[going],
            values[going],
            rows[: going.sum()],
        )
        centre = corners[:, :-1].mean(axis=1, keepdims=True)
        trials = centre + np.array([1, 2, 0.5, -0.5])[:, None] * (centre - corners[:, -1:])
        found = function(trials.reshape(-1, size)).reshape(-1, 4)
        best = found.argmax(axis=1)
        shrink = found[rows, best] <= values[:, -1]
        corners[~shrink, -1], values[~shrink, -1] = (
            trials[rows, best][~shrink],
            found[rows, best][~shrink],
        )
        if shrink.any():
            corners[shrink] = (corners[shrink] + corners[shrink, :1]) / 2
            values[shrink] = function(corners[shrink].reshape(-1, size)).reshape(-1, size + 1)
    return ends


def is_peak(function, point):
    """Whether the gradient is small and the Hessian clearly negative definite."""
    size, step = len(point), 1e-4
    offsets = np.array(list(itertools.product([-1, 0, 1], repeat=size)))
    values = function(point + step * offsets).reshape((3,) * size)
    if values.min() < -1e299:
        return False

    def at(*moves):
        return values[tuple(1 + sum(moves, np.zeros(size, int)))]

    axes = np.eye(size, dtype=int)
    gradient = np.array([at(a) - at(-a) for a in axes]) / (2 * step)
    hessian = np.diag([at(a) - 2 * at() + at(-a) for a in axes]) / step**2
    for (i, a), (j, b) in itertools.permutations(enumerate(axes), 2):
        hessian[i, j] = (at(a, b) - at(a, -b) - at(-a, b) + at(-a, -b)) / (4 * step**2)
    if np.linalg.eigvalsh(-hessian)[0] < 1e-3 + 1e-5 * abs(at()):
        return False
    return gradient @ np.linalg.solve(-hessian, gradient) < 1e-5


def search(name, x, seed):
    """The best interior maximum or NaN, and the log-likelihood of scipy's default fit."""
    family = FAMILIES[name]
    generator = np.random.default_rng(seed)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        standard, shift = standardize(name, x)
        counted = np.unique(standard, return_counts=True, axis=0)

        def function(points):
            return loglik(name, points, counted)

        low, high = np.transpose(family.ranges)
        candidates = generator.uniform(low - 1.5, high + 1.5, (10 * STARTS, len(low)))
        values = function(candidates).reshape(STARTS, -1)
        starts = candidates.reshape(STARTS, 10, -1)[np.arange(STARTS), values.argmax(axis=1)]
        ends = nelder_mead(function, starts)
        if family.kind in ("trials", "count", "simplex"):
            sizes = ends[:, 1:] if family.kind == "count" else ends
            ends = ends[(sizes < LARGEST_LOG_SIZE).all(axis=1)]
        heights = function(ends)
        peaks = [
            height for end, height in zip(ends, heights, strict=True) if is_peak(function, end)
        ]
        return max(peaks, default=np.nan) - shift, scipy_default(family, x)


def scipy_default(family, x):
    if family.held is None:
        return np.nan
    try:
        return family.distribution.logpdf(x, *family.distribution.fit(x, **family.held)).sum()
    except (ArithmeticError, RuntimeError, ValueError):
        return -np.inf


def audit(name, count, pool):
    import jaxmle as mle  # not in the workers, which must stay independent of it

    generator = np.random.default_rng(list(name.encode()))
    datasets = [draw_dataset(name, generator) for _ in range(count)]
    searches = pool.map(search, [name] * count, datasets, range(count), chunksize=25)
    with warnings.catch_warnings(action="ignore", category=mle.FitWarning):
        fits = mle.fit_many(name, datasets, data={"trials": TRIALS})
    best, theirs = np.transpose(list(searches))
    # An edge that is higher than every peak is the right answer, and no miss.
    on_edge = (fits.status == "boundary") & (fits.loglik > best - MARGIN)
    interior = np.isfinite(best) & ~on_edge
    reached = interior & fits.converged
    beaten = fits.converged & (best > fits.loglik + MARGIN)
    others = [
        np.sum(fits.status == status) for status in ("boundary", "unbounded", "not_converged")
    ]
    share = f"{reached.sum() / interior.sum():.2%}" if interior.any() else "-"
    short = interior & ~(theirs > best - 1e-3)
    scipy_share = (
        f"{1 - short.sum() / interior.sum():.2%}"
        if interior.any() and FAMILIES[name].held is not None
        else "-"
    )
    print_row(name, fits.converged.sum(), *others, interior.sum(), share, beaten.sum(), scipy_share)
    return datasets, fits, best


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--datasets", type=int, default=2000)
    parser.add_argument("--families", nargs="+", default=list(FAMILIES), choices=FAMILIES)
    options = parser.parse_args()
    print_header(
        "family", "converged", "boundary", "unbounded", "not converged", "search finds a peak",
        "of those, converged", "converged but beaten", "scipy's fit reaches it",
    )  # fmt: skip
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as workers:
        for family_name in options.families:
            audit(family_name, options.datasets, workers)
