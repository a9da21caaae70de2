"""Run the loop from far starts, and compare it with each closed form as NumPy computes it.

    python benchmarks/closed_forms.py

Each parameter's start is up to a million times too large or too small, or for a location, up to
a million deviations away (a thousand for a mean vector). The error is relative to the larger of
the estimate and its standard error.
"""

import functools
import warnings

import numpy as np
from scipy import special
from timing import best_time, print_header, print_machine, print_row

import jaxmle as mle

COUNT, SIZE, TRIALS = 5000, 50, 10


def cases(generator):
    """Each family's data, and its textbook estimator."""

    def wide(decades):
        return 10 ** generator.uniform(-decades, decades, (COUNT, 1))

    def multivariate(x):
        residuals = x - x.mean(1, keepdims=True)
        return {"mean": x.mean(1), "cov": residuals.swapaxes(1, 2) @ residuals / SIZE}

    size, p = (COUNT, SIZE), generator.uniform(0.3, 0.7, (COUNT, 1))
    real = wide(6) * (generator.normal(size=size) + wide(2))
    positive = wide(6) * generator.gamma(wide(0.5), size=size)
    return {
        mle.Normal: (real, lambda x: {"mu": x.mean(1), "sigma": x.std(1)}),
        mle.NormalVariance: (real, lambda x: {"mu": x.mean(1), "variance": x.var(1)}),
        mle.Laplace: (
            real,
            lambda x: {"loc": (m := np.median(x, 1)), "scale": np.abs(x - m[:, None]).mean(1)},
        ),
        mle.Exponential: (positive, lambda x: {"rate": 1 / x.mean(1)}),
        mle.LogNormal: (positive, lambda x: {"mu": (y := np.log(x)).mean(1), "sigma": y.std(1)}),
        mle.InverseGaussian: (
            positive,
            lambda x: {"mu": (m := x.mean(1)), "shape": 1 / ((1 / x).mean(1) - 1 / m)},
        ),
        mle.Rayleigh: (positive, lambda x: {"scale": np.sqrt((x * x).mean(1) / 2)}),
        mle.Pareto: (
            positive,
            lambda x: {"scale": (m := x.min(1)), "shape": 1 / np.log(x / m[:, None]).mean(1)},
        ),
        mle.Uniform: (real, lambda x: {"low": x.min(1), "high": x.max(1)}),
        mle.Bernoulli: (generator.binomial(1, p, size), lambda x: {"p": x.mean(1)}),
        mle.Binomial: (generator.binomial(TRIALS, p, size), lambda x: {"p": x.mean(1) / TRIALS}),
        mle.Poisson: (generator.poisson(1000 * wide(3), size), lambda x: {"rate": x.mean(1)}),
        mle.Geometric: (generator.geometric(p, size), lambda x: {"p": 1 / x.mean(1)}),
        mle.Categorical: (
            generator.integers(3, size=size),
            lambda x: {"p": (x[..., None] == np.arange(3)).mean(1)},
        ),
        mle.MultivariateNormal: (
            generator.normal(size=(*size, 2)) @ [[1, 0.5], [0, 2]],
            multivariate,
        ),
    }


def far_start(family, x, exact, generator):
    def factor(shape=COUNT):
        return 10 ** generator.uniform(-6, 6, shape)

    start = {}
    for name, value in exact.items():
        if name in family.facts.irregular:
            continue
        if name == "cov":
            start[name] = factor((COUNT, 1, 1)) * np.eye(2)
        elif name == "p":
            odds = np.log(factor(value.shape))
            start[name] = special.softmax(odds, axis=1) if value.ndim > 1 else special.expit(odds)
        elif family.constraints[name] == mle.positive:
            start[name] = value * factor()
        else:
            deviation = (np.log(x) if family is mle.LogNormal else x).std(1)
            start[name] = value + deviation * factor(value.shape) ** (
                1 / value.ndim
            ) * generator.choice([-1, 1], value.shape)
    return start


def main():
    generator = np.random.default_rng(0)
    print_machine()
    print_header(
        "family",
        "largest error",
        "steps: median, most",
        "far start, µs",
        "default start, µs",
        "NumPy, µs",
    )
    for family, (x, formula) in cases(generator).items():
        numpy_seconds, exact = best_time(functools.partial(formula, x), 0.1)
        fit = functools.partial(mle.fit_many, family, x, data={"trials": TRIALS})
        far_seconds, fits = best_time(
            functools.partial(fit, start=far_start(family, x, exact, generator)), 0.1
        )
        errors = [
            np.max(np.abs(fits.params[name] - value) / np.fmax(np.abs(value), fits.stderr[name]))
            for name, value in exact.items()
        ]
        times = (
            f"{seconds / COUNT * 1e6:.3g}"
            for seconds in (far_seconds, best_time(fit, 0.1)[0], numpy_seconds)
        )
        print_row(
            family.name,
            f"{np.max(errors):.0e}",
            f"{np.median(fits.steps):g}, {fits.steps.max()}",
            *times,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", mle.FitWarning)
    main()
