"""Several devices, and data that are already on one. The GPU tests skip where there is none."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_same_fit, quietly

import jaxmle as mle
from jaxmle.inputs import columns

X = np.random.default_rng(10).gamma(3, size=(300, 40))
X[5], X[6, 2], X[7, 3] = 1, -1, np.nan

SPREAD = """
import jax, numpy as np, jaxmle as mle
from jaxmle.batch import engine

used, feed = set(), engine.feed
engine.feed = lambda *arguments: used.add(arguments[-1].id) or feed(*arguments)
x = np.random.default_rng(0).exponential(size=(100_000, 30))
rates = mle.fit_many("exponential", x).params["rate"]
print(sorted(used), np.allclose(rates, 1 / x.mean(axis=1), rtol=1e-10))
"""


def test_every_local_device_gets_work():
    settings = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    found = subprocess.check_output([sys.executable, "-c", SPREAD], env=settings, text=True)
    assert found.strip() == "[0, 1] True"


def test_a_device_array_is_gathered_on_its_device(monkeypatch):
    monkeypatch.setattr(columns, "is_on_accelerator", lambda values: isinstance(values, jax.Array))
    x = X.astype(np.float32)
    fits = quietly(mle.fit_many, mle.Weibull, jnp.asarray(x.T), axis=0)
    assert isinstance(fits._selection.task.datasets.columns[":x"], jax.Array)
    assert_same_fit(fits, quietly(mle.fit_many, mle.Weibull, x))
    assert "position 2" in fits.message[6]


@pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs a GPU")
@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("weibull", {}),
        ("gamma", {"weights": np.arange(40) % 3}),
        ("gev", {"data": {"t": np.arange(40)}, "formulas": {"loc": "~ t"}}),
        ("student_t", {"truncation": (0, None)}),
    ],
)
def test_gpu_agrees_with_cpu(model, options):
    with jax.enable_x64(True):
        on_device = jnp.asarray(X)
    fits = quietly(mle.fit_many, model, on_device, **options)
    ends = fits[:5].confint(method="profile")
    with jax.default_device(jax.devices("cpu")[0]):
        expected = quietly(mle.fit_many, model, X, **options)
        expected_ends = expected[:5].confint(method="profile")
    assert_same_fit(fits, expected, 1e-6)
    np.testing.assert_allclose(list(ends.values()), list(expected_ends.values()), rtol=1e-5)
