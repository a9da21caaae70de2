"""The steps of docs/tutorial.md, each checked, and its figures.

python examples/tutorial.py [folder for the figures]
"""

import sys
from pathlib import Path

import numpy as np
import optax
from matplotlib.figure import Figure

import jaxmle as mle

x = np.array([1.0, 2.0, 3.0])


def density(x, mu, sigma):
    return np.exp(-((x - mu) ** 2) / (2 * sigma**2)) / (sigma * np.sqrt(2 * np.pi))


def loglik(mu):
    return mle.loglik(mle.Normal, x, {"mu": mu, "sigma": 1})


def score_in_sigma(x, mu, sigma):
    return {
        "mu": np.sum(x - mu) / sigma**2,
        "sigma": -len(x) / sigma + np.sum((x - mu) ** 2) / sigma**3,
    }


def score_in_variance(x, mu, variance):
    squares = np.sum((x - mu) ** 2)
    return {
        "mu": np.sum(x - mu) / variance,
        "variance": -len(x) / (2 * variance) + squares / (2 * variance**2),
    }


def with_a_sign_slip(x, mu, sigma):
    return {
        "mu": np.sum(x - mu) / sigma**2,
        "sigma": -len(x) / sigma - np.sum((x - mu) ** 2) / sigma**3,
    }


def heights():
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    grid = np.linspace(-3, 5, 200)
    for axes, mu in zip(figure.subplots(1, 2, sharey=True), (0, 2), strict=True):
        likelihood = density(x, mu, 1).prod()
        np.testing.assert_allclose(np.log(likelihood), loglik(mu))
        axes.plot(grid, density(grid, mu, 1))
        axes.stem(x, density(x, mu, 1), "C1", basefmt=" ")
        axes.set(title=f"mu = {mu}: product of heights = {likelihood:.2g}", xlabel="x", ylim=0)
    figure.axes[0].set_ylabel("density")
    return figure


def secants():
    figure = Figure(figsize=(5.5, 3.4), layout="constrained")
    axes, grid = figure.subplots(), np.linspace(-0.5, 3.5, 200)
    axes.plot(grid, loglik(grid), "k")
    for step in (2, 1, 0.5):
        slope = (loglik(step) - loglik(0)) / step
        np.testing.assert_allclose(slope, 6 - 1.5 * step)
        axes.plot(
            [0, step], loglik([0, step]), "o-", label=f"secant, h = {step}: slope {slope:.3g}"
        )
    axes.axline((0, loglik(0)), slope=6, color="gray", linestyle="--", label="tangent: slope 6")
    axes.set(xlabel="mu", ylabel="log-likelihood at sigma = 1")
    axes.legend(loc="lower right")
    return figure


def ascent():
    start = {"mu": 0, "variance": 1}
    fit = mle.fit(
        mle.NormalVariance, x, start=start, optimizer=optax.sgd(0.1), transform=False, trace=True
    )
    print(fit)
    np.testing.assert_allclose(list(fit.params.values()), [2, 2 / 3])
    mu, variance = np.meshgrid(np.linspace(-0.3, 3.2, 120), np.linspace(0.25, 2, 120))
    surface = mle.loglik(mle.NormalVariance, x, {"mu": mu, "variance": variance})
    figure = Figure(figsize=(5.5, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.clabel(
        axes.contour(
            mu, variance, surface, [-10, -7, -5.5, -4.6, -4.1, -3.8], colors="gray", linestyles="-"
        )
    )
    axes.plot(fit.trace.params["mu"], fit.trace.params["variance"], "o-", markersize=3)
    axes.plot(2, 2 / 3, "C1*", markersize=12)
    axes.set(xlabel="mu", ylabel="variance", title="Gradient ascent on the log-likelihood")
    return figure


def main(folder):
    origin = {"mu": 0, "sigma": 1}
    assert mle.check_score(mle.Normal, x, origin, score_in_sigma).ok
    assert mle.check_score(mle.NormalVariance, x, {"mu": 0, "variance": 1}, score_in_variance).ok
    slip = mle.check_score(mle.Normal, x, origin, with_a_sign_slip)
    print(slip)
    assert not slip.ok

    known_variance = mle.fit(mle.NormalVariance, x, fixed={"variance": 1})
    known_mean = mle.fit(mle.NormalVariance, x, fixed={"mu": 0})
    np.testing.assert_allclose(
        [known_variance.params["mu"], known_mean.params["variance"]], [2, 14 / 3]
    )

    folder.mkdir(parents=True, exist_ok=True)
    for draw in (heights, secants, ascent):
        draw().savefig(folder / f"{draw.__name__}.png", dpi=110)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "docs/figures"))
