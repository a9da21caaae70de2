"""The bias and coverage of a normal sample's variance, by simulation and in closed form."""

import math

import numpy as np

import jaxmle as mle


def chi_square_cdf(x, df):
    return np.exp(mle.Gamma.logcdf(x, shape=df / 2, rate=0.5))


def main(n=10, reps=10_000):
    samples = mle.simulate(mle.NormalVariance, {"mu": 0, "variance": 1}, n=n, reps=reps, seed=0)
    fits = mle.fit_many(mle.NormalVariance, samples)
    low, high = fits.confint()["variance"]
    # The Wald interval is the estimate over and times this, and n times the estimate is chi-square.
    factor = math.exp(1.959964 * math.sqrt(2 / n))
    found = {
        "mean estimate": (fits.params["variance"].mean(), (n - 1) / n),
        "Wald coverage": (
            np.mean((low < 1) & (high > 1)),
            chi_square_cdf(n * factor, n - 1) - chi_square_cdf(n / factor, n - 1),
        ),
    }
    for name, (simulated, exact) in found.items():
        print(f"{name}: {simulated:.3f} by simulation, {exact:.3f} in closed form")
    return found


if __name__ == "__main__":
    main()
