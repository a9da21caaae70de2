import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import my_normal

import jaxmle as mle

X = np.array([[1.0, 2.0, 6.0], [2.0, 2.0, 2.0]])


def test_transformations_in_a_float32_caller():
    estimate = mle.estimator(my_normal)
    sigma, slope = jax.vmap(jax.jit(jax.value_and_grad(lambda x: estimate(x)["sigma"])))(X)
    assert sigma.dtype == jnp.float32
    np.testing.assert_allclose(sigma, [X[0].std(), np.nan], rtol=1e-6)
    np.testing.assert_allclose(slope[0], (X[0] - 3) / (3 * X[0].std()), rtol=1e-6)
    assert np.isnan(slope[1]).all()


def test_plain_call_is_float64_and_nan_on_failure():
    estimate = mle.estimator("poisson")
    assert estimate([1, 2, 4])["rate"] == pytest.approx(7 / 3, rel=1e-12)
    assert np.isnan([estimate(x)["rate"] for x in ([1, -2, 4], [0, 0, 0])]).all()


def test_derivatives_in_weights_and_held_values():
    def sigma(weights, mu):
        return mle.estimator(mle.Normal)(X[0], weights=weights, fixed={"mu": mu})["sigma"]

    def by_formula(weights, mu):
        return jnp.sqrt(jnp.average((X[0] - mu) ** 2, weights=weights))

    with jax.enable_x64(True):
        found, expected = (
            jax.grad(f, (0, 1))(jnp.arange(1.0, 4), 0.5) for f in (sigma, by_formula)
        )
    np.testing.assert_allclose(np.hstack(found), np.hstack(expected), rtol=1e-9)


def test_censored_and_missing_rows():
    def rate(time):
        return mle.estimator(mle.Exponential)(mle.censored(time, [1, 0, 1, 1]))["rate"]

    slopes = jax.grad(rate)(jnp.array([1.0, 2.0, jnp.nan, 1.0]))
    np.testing.assert_allclose(slopes, [-2 / 16, -2 / 16, 0, -2 / 16], rtol=1e-6)


def test_a_kink_moves_with_its_observations():
    slopes = jax.jacrev(mle.estimator(mle.Laplace))(jnp.array([1.0, 3, 4, 9]))
    np.testing.assert_allclose(slopes["loc"], [0, 0.5, 0.5, 0])
    np.testing.assert_allclose(slopes["scale"], [-0.25, -0.25, 0.25, 0.25])


def test_a_batch_is_refused():
    with pytest.raises(ValueError, match="vmap"):
        mle.estimator(mle.Normal)(X)
