"""Closed-form estimators in NumPy, for a dataset in each row."""

import numpy as np

TRIALS = 10


def _multivariate(x):
    residuals = x - x.mean(1, keepdims=True)
    return {"mean": x.mean(1), "cov": residuals.swapaxes(1, 2) @ residuals / x.shape[1]}


TEXTBOOK = {
    "normal": lambda x: {"mu": x.mean(1), "sigma": x.std(1)},
    "normal_variance": lambda x: {"mu": x.mean(1), "variance": x.var(1)},
    "laplace": lambda x: {"loc": (m := np.median(x, 1)), "scale": np.abs(x - m[:, None]).mean(1)},
    "exponential": lambda x: {"rate": 1 / x.mean(1)},
    "lognormal": lambda x: {"mu": (y := np.log(x)).mean(1), "sigma": y.std(1)},
    "inverse_gaussian": lambda x: {"mu": (m := x.mean(1)), "shape": 1 / ((1 / x).mean(1) - 1 / m)},
    "rayleigh": lambda x: {"scale": np.sqrt((x * x).mean(1) / 2)},
    "pareto": lambda x: {"scale": (m := x.min(1)), "shape": 1 / np.log(x / m[:, None]).mean(1)},
    "uniform": lambda x: {"low": x.min(1), "high": x.max(1)},
    "bernoulli": lambda x: {"p": x.mean(1)},
    "binomial": lambda x: {"p": x.mean(1) / TRIALS},
    "poisson": lambda x: {"rate": x.mean(1)},
    "geometric": lambda x: {"p": 1 / x.mean(1)},
    "categorical": lambda x: {"p": (x[..., None] == np.arange(3)).mean(1)},
    "multivariate_normal": _multivariate,
}
