"""The options that speed up XLA on a CPU must not change any answer."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax.scipy import special

import jaxmle as mle
from jaxmle.batch.programs import compile_for_cpu

ELEMENTARY = (
    "arccos arcsin arcsinh arctanh cbrt cos cosh exp expm1 log log1p sin sinh sqrt tan tanh"
)
SPECIAL = "digamma erf erfc erfinv expit gammaln i0e i1e ndtr ndtri"


@pytest.mark.parametrize(
    ("ours", "theirs", "names"),
    [(jnp, np, ELEMENTARY), (jnp, np, "arctan"), (special, scipy.special, SPECIAL)],
    ids=["elementary", "arctan", "special"],
)
@pytest.mark.parametrize("hurry", [False, True])
def test_functions_are_right_in_wide_vectors(ours, theirs, names, hurry):
    x = np.r_[np.linspace(0.01, 0.99, 256), np.linspace(-9.01, 9, 256)]
    with jax.enable_x64(True):
        lowered = jax.jit(lambda x: [getattr(ours, name)(x) for name in names.split()]).lower(x)
        found = compile_for_cpu(lowered, hurry)(x)
    for name, values in zip(names.split(), found, strict=True):
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(values, getattr(theirs, name)(x), rtol=1e-11, err_msg=name)


def test_a_model_with_an_arctangent():
    model = mle.model(mu=mle.real)(lambda x, mu: -((jnp.arctan(x) - mu) ** 2))
    x = np.linspace(-2, 9, 100)
    assert mle.fit(model, x).params["mu"] == pytest.approx(np.arctan(x).mean(), rel=1e-12)


@pytest.mark.parametrize("shift", [2.0, -3.5])
def test_gamma_functions_in_a_users_model(shift):
    """Positive arguments take our own forms, and negative ones JAX's."""
    x = np.array([0.1, 0.2, 0.3, 40])
    model = mle.model(a=mle.real)(lambda x, a: -special.gammaln(x + a))
    with pytest.warns(mle.FitWarning):
        fit = mle.fit(model, x, start={"a": shift}, max_steps=0)
    assert fit.loglik == pytest.approx(-scipy.special.gammaln(x + shift).sum(), rel=1e-13)
    assert fit.score["a"] == pytest.approx(-scipy.special.digamma(x + shift).sum(), rel=1e-13)
    fit = mle.fit(model, x[:3], start={"a": shift})
    curvature = scipy.special.polygamma(1, x[:3] + fit.params["a"]).sum()
    assert fit.stderr["a"] == pytest.approx(curvature**-0.5, rel=1e-10)
