"""Default fits against R, mpmath and NIST."""

import re

import jax.numpy as jnp
import numpy as np
import pytest
from helpers import fit_published, load, quietly
from jax.scipy.stats import norm

import jaxmle as mle


def by_id(name, key="id"):
    return pytest.mark.parametrize("case", load(name), ids=lambda case: case[key])


def assert_matches(fit, case):
    assert fit.status in case.get("status", ["converged"])
    for name, value in case.get("params", {}).items():
        if value is None:
            assert np.isinf(fit.params[name])
            assert fit.at_boundary[name]
        else:
            assert fit.params[name] == pytest.approx(value, rel=1e-6, abs=0)
    for name, value in case.get("stderr", {}).items():
        assert fit.stderr[name] == pytest.approx(value, rel=1e-5, abs=0)
    if "loglik" in case:
        assert fit.loglik == pytest.approx(case["loglik"], abs=1e-6)


@by_id("real.json")
def test_published_data(case):
    robust = case.get("sandwich_stderr") or case.get("cluster_stderr")
    fit = fit_published(case)
    assert_matches(fit, case)
    if "profile95" in case:
        found = fit.confint(method="profile")
        for name, ends in case["profile95"].items():
            assert found[name] == pytest.approx(tuple(ends), rel=1e-5, abs=0)
    if robust:
        fit = fit_published(case, cov="sandwich", cluster=case.get("cluster"))
        assert dict(fit.stderr) == pytest.approx(robust, rel=1e-5, abs=0)


@by_id("hard.json")
def test_hard_input(case):
    def ends(key, open_end):
        return [open_end if value is None else value for value in case[key]]

    x = (
        case["y"]
        if "y" in case
        else mle.interval_censored(ends("low", -np.inf), ends("high", np.inf))
    )
    options = {key: case.get(key) for key in ("data", "formulas")}
    assert_matches(quietly(mle.fit_many, case["family"], [x], **options)[0], case)


@by_id("nist_univariate.json", "name")
def test_nist_mean_and_deviation(case):
    fit, count = mle.fit(mle.Normal, case["y"]), len(case["y"])
    # Rounding the inputs to float64 already moves these two deviations by this much.
    digits = {"NumAcc3": 9.4, "NumAcc4": 8.2}.get(case["name"], 13)
    deviation = fit.params["sigma"] * np.sqrt(count / (count - 1))
    assert fit.params["mu"] == pytest.approx(case["certified_mean"], rel=1e-14)
    assert deviation == pytest.approx(case["certified_sd"], rel=10**-digits, abs=0)


@by_id("nist_linear.json", "name")
def test_nist_linear(case):
    terms = " + ".join(f"I({term})" for term in re.findall(r"b\d+\*(\S+)", case["model"]))
    formulas = {"mu": f"~ {int('+' in case['model'])} + {terms}"}
    fit = quietly(mle.fit, mle.Normal, case["y"], data=case, formulas=formulas)
    if case["name"] == "Wampler1":  # an exact fit
        assert fit.status == "unbounded"
    else:
        # NumPy's QR solve gets 5.9 digits of Wampler5.
        rtol = 10**-5.9 if case["name"] == "Wampler5" else 1e-6
        np.testing.assert_allclose(list(fit.params.values())[:-1], case["certified"], rtol=rtol)


@by_id("nist_nonlinear.json", "name")
def test_nist_nonlinear(case):
    names = [f"b{number + 1}" for number in range(len(case["certified"]))]

    @mle.model(**dict.fromkeys(names, mle.real), sigma=mle.positive)
    def likelihood(y, sigma, x, **b):
        return norm.logpdf(y, eval(case["model"], {"exp": jnp.exp, "x": x, **b}), sigma)

    start = dict(zip(names, np.transpose([case["start1"], case["start2"]]), strict=True))
    fits = mle.fit_many(likelihood, [case["y"]] * 2, data={"x": case["x"]}, start=start)
    for name, value in zip(names, case["certified"], strict=True):
        np.testing.assert_allclose(fits.params[name], value, rtol=1e-6)
