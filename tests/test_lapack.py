"""Likelihoods with linear algebra, in batches large enough for jaxlib to deadlock on."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import multivariate_normal

import jaxmle as mle
from jaxmle.lapack import compile_without_deadlock
from jaxmle.precision import own_settings

CALLS = {
    "cholesky": lambda xp, a: xp.linalg.cholesky(a),
    "solve": lambda xp, a: xp.linalg.solve(a, a * a),
    "slogdet": lambda xp, a: xp.linalg.slogdet(a)[1],
    "eigh": lambda xp, a: xp.linalg.eigvalsh(a),
    "svd": lambda xp, a: xp.linalg.svd(a, compute_uv=False),
    "qr": lambda xp, a: abs(xp.linalg.qr(a)[1]),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_calls_inside_a_loop_are_split_and_give_the_same_values(call):
    roots = np.random.default_rng(0).normal(size=(2, 7, 101, 4, 9))
    matrices = roots @ roots.swapaxes(-1, -2)
    function = compile_without_deadlock(lambda a: jax.lax.map(lambda a: call(jnp, a), a))
    with own_settings(), jax.default_device(jax.devices("cpu")[0]):
        found, text = np.asarray(function(matrices)), function.lower(matrices).as_text()
    np.testing.assert_allclose(found, call(np, matrices), rtol=1e-9, atol=1e-12)
    batches = re.findall(r"@lapack_.* : \(tensor<(\d+)x4x4x", text)
    assert len(batches) == text.count("@lapack_") > 0
    assert max(map(int, batches)) < 100


def test_a_users_multivariate_normal_reaches_correlations_near_one():
    @mle.model(mean=mle.vector(2), cov=mle.covariance(2))
    def normal(x, mean, cov):
        return multivariate_normal.logpdf(x, mean, cov)

    noise = np.random.default_rng(0).normal(size=(200, 50, 2))
    x = noise[..., :1] + noise * np.outer(np.geomspace(1, 1e-3, 200), [0, 1])[:, None]
    fits = mle.fit_many(normal.using(event_ndim=1), x)
    assert fits.converged.all()
    expected = [np.cov(each.T, bias=True) for each in x]
    np.testing.assert_allclose(fits.params["cov"], expected, rtol=1e-7)
