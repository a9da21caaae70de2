import concurrent.futures
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_same_fit, quietly
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

import jaxmle as mle

GENERATOR = np.random.default_rng(0)


def assert_moments(fits, datasets):
    np.testing.assert_allclose(fits.params["mu"], [np.nanmean(x) for x in datasets], rtol=1e-12)
    np.testing.assert_allclose(fits.params["sigma"], [np.nanstd(x) for x in datasets], rtol=1e-12)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_any_axis_can_hold_the_observations(axis):
    x = GENERATOR.normal(5, 1, (9, 8, 7))
    x[0, 0, 0] = np.nan
    fits = mle.fit_many(mle.Normal, x, axis=axis)
    np.testing.assert_allclose(fits.params["sigma"], np.nanstd(x, axis=axis), rtol=1e-12)
    assert fits.cov.shape == (*fits.shape, 2, 2)
    assert fits.nobs[0, 0] == x.shape[axis] - 1
    assert fits[2, 3].params["mu"] == fits[2][3].params["mu"] == fits.params["mu"][2, 3]


def test_single_fits_of_many_sizes_share_a_few_programs(compiles):
    model = mle.Normal.using()
    for size in np.geomspace(3, 4800, 200).astype(int) + np.arange(200):
        x = GENERATOR.normal(5, 1, size)
        assert mle.fit(model, x).params["sigma"] == pytest.approx(x.std(), rel=1e-12)
    assert 1 <= len(compiles) <= 4


def test_a_ragged_batch_needs_few_programs(compiles):
    datasets = [
        GENERATOR.normal(5, 1, size)
        for size in GENERATOR.permutation(np.geomspace(3, 20_000, 600).astype(int))
    ]
    assert_moments(mle.fit_many(mle.Normal.using(), datasets), datasets)
    assert 1 <= len(compiles) <= 4


def test_bad_datasets_cost_the_others_nothing():
    clean = GENERATOR.weibull(2, (5000, 30))
    dirty = clean.copy()
    dirty[::100], dirty[1::100], dirty[2::100, 1:] = 4.0, np.nan, np.nan
    dirty[3::100, 7], dirty[4::100, 9] = -1, np.inf
    with pytest.warns(mle.FitWarning, match="4,750 converged, 100 unbounded") as caught:
        fits = mle.fit_many(mle.Weibull, dirty)
    assert len(caught) == 1
    assert list(fits.status[:5]) == [
        "unbounded",
        "no_data",
        "unbounded",
        "invalid_data",
        "invalid_data",
    ]
    assert "-1.0 at position 7" in fits.message[3]
    assert "inf at position 9" in fits[4].message
    assert np.isnan(fits.params["shape"][:5]).all()
    assert_same_fit(fits[fits.converged], mle.fit_many(mle.Weibull, clean)[fits.converged], 1e-13)


def test_options_by_dataset_and_by_row():
    fits = quietly(
        mle.fit_many,
        mle.Normal,
        [[1, 2, 3], [4, 6], [1, 2]],
        fixed={"mu": [0, 5, np.nan]},
        weights=[[1, 1, 1], [2, 1], [1, 1]],
    )
    np.testing.assert_allclose(fits.params["sigma"], [(14 / 3) ** 0.5, 1, np.nan])
    assert fits.status[2] == "invalid_data"
    shared = quietly(
        mle.fit_many, mle.Normal, [[1, 4], [2, np.inf], [3, 6]], axis=0, weights=[2, 0, 1]
    )
    np.testing.assert_allclose(shared.params["mu"], [5 / 3, 14 / 3])


def test_an_empty_batch():
    fits = mle.fit_many(mle.Normal, np.empty((0, 5)))
    assert fits.params["mu"].shape == (0,)
    assert len(mle.fit_many(mle.Normal, [])) == 0
    assert "0 Normal fits" in str(fits)
    assert list(quietly(mle.fit_many, mle.Normal, [[], []]).status) == ["no_data"] * 2


def test_the_input_is_not_copied_whole():
    x = np.broadcast_to(GENERATOR.normal(size=1000).astype(np.float32), (20_000, 1000))
    mle.fit_many(mle.Normal, x)
    tracemalloc.start()
    mle.fit_many(mle.Normal, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2


def test_calls_from_several_threads():
    batches = GENERATOR.normal(5, 1, (4, 3000, 20))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for x, fits in zip(
            batches, pool.map(lambda x: mle.fit_many("normal", x), batches), strict=True
        ):
            assert_moments(fits, x)


def test_the_callers_settings_are_neither_changed_nor_felt():
    x = 1e8 + GENERATOR.normal(size=50)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"), jax.debug_nans():
        fit = mle.fit(mle.Normal.using(), x)
    assert fit.params["sigma"] == pytest.approx(x.std(), rel=1e-12)
    assert jnp.ones(1).dtype == np.float32


def test_the_program_for_accelerators_gives_the_same_answers(monkeypatch):
    """Runs on the GPU if there is one. Without one, the CPU stands in for it."""
    x = GENERATOR.weibull(2, (100, 30))
    with jax.default_device(jax.devices("cpu")[0]):
        expected = mle.fit_many(mle.Weibull, x)
    for module in ("engine", "programs"):
        monkeypatch.setattr(f"jaxmle.batch.{module}.is_cpu", lambda device: False)
    assert_same_fit(mle.fit_many(mle.Weibull, x), expected)


VALUES = st.lists(st.floats(1e-3, 1e3) | st.sampled_from([1.0, 2.0]), min_size=1, max_size=12)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(VALUES, st.floats(-12, 12))
def test_any_positive_sample_solves_the_weibull_equation_or_is_constant(values, exponent):
    x = np.array(values) * 10**exponent
    fit, logs = quietly(mle.fit, mle.Weibull, x), np.log(x / x.max())
    if np.ptp(logs) < 1e-9:
        assert fit.status == "unbounded" or np.ptp(logs) > 0
        return
    assert fit.converged
    shape = fit.params["shape"]
    assert np.average(logs, weights=np.exp(shape * logs)) - logs.mean() == pytest.approx(
        1 / shape, rel=1e-6
    )


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.integers(0, 30), min_size=1, max_size=15))
def test_the_negative_binomial_size_is_finite_exactly_when_counts_are_overdispersed(counts):
    fit, size = quietly(mle.fit, mle.NegativeBinomial, counts), len(counts)
    overdispersed = size * sum(x * x for x in counts) - sum(counts) ** 2 > size * sum(counts)
    assert fit.status == ("converged" if overdispersed else "boundary")
    assert fit.params["mu"] == pytest.approx(np.mean(counts), rel=1e-8)


@pytest.mark.parametrize("shape", [(40, 200), (1, 300_001)])
def test_the_default_weibull_start_is_within_two_steps_of_the_maximum(shape):
    x = 7 * np.random.default_rng(3).weibull(1.5, shape)

    def equation(power, row):
        return 1 / power + np.log(row).mean() - np.average(np.log(row), weights=row**power)

    fits = mle.fit_many(mle.Weibull, x)
    expected = [optimize.brentq(equation, 0.5, 5, args=(row,), xtol=1e-14) for row in x]
    np.testing.assert_allclose(fits.params["shape"], expected, rtol=1e-10)
    assert fits.steps.max() <= 2
