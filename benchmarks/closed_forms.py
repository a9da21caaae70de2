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
from textbook import TEXTBOOK, TRIALS
from timing import best_time, describe_machine, print_header, print_row

import jaxmle as mle
from jaxmle.families import FAMILIES

COUNT, SIZE = 5000, 50


def datasets(generator):
    def wide(decades):
        return 10 ** generator.uniform(-decades, decades, (COUNT, 1))

    size, p = (COUNT, SIZE), generator.uniform(0.3, 0.7, (COUNT, 1))
    real = wide(6) * (generator.normal(size=size) + wide(2))
    positive = wide(6) * generator.gamma(wide(0.5), size=size)
    scales = ("exponential", "lognormal", "inverse_gaussian", "rayleigh", "pareto")
    return {
        **dict.fromkeys(("normal", "normal_variance", "laplace", "uniform"), real),
        **dict.fromkeys(scales, positive),
        "bernoulli": generator.binomial(1, p, size),
        "binomial": generator.binomial(TRIALS, p, size),
        "poisson": generator.poisson(1000 * wide(3), size),
        "geometric": generator.geometric(p, size),
        "categorical": generator.integers(3, size=size),
        "multivariate_normal": generator.normal(size=(*size, 2)) @ [[1, 0.5], [0, 2]],
    }


def cases(generator):
    """Each family's data, and its textbook estimator."""
    return {FAMILIES[name]: (x, TEXTBOOK[name]) for name, x in datasets(generator).items()}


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
    print(describe_machine(), end="\n\n")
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
