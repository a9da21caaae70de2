import numpy as np
import pytest
from helpers import assert_same_fit, my_normal, quietly
from scipy import optimize, stats

import jaxmle as mle

INF = np.inf


def test_the_exponential_rate_is_events_over_time_at_risk():
    time, event, entry = [5, 8, 3, 0, 9], [1, 0, 0, 0, 1], [1, 2, 3, 0, 0]
    fit = mle.fit(mle.Exponential, mle.censored(time, event), truncation=(entry, None))
    assert fit.params["rate"] == pytest.approx(2 / 19)
    assert fit.loglik == pytest.approx(2 * np.log(2 / 19) - 2)


def test_a_ragged_batch_of_parts():
    times = [[3, 5, 0, 9, 12, 12], [7, 7, 7], [2, 4, 9], [4, 6]]
    events = [[1, 1, 0, 1, 0, 0], [0, 0, 0], [0, 0, 0], [1, 2]]
    fits = quietly(mle.fit_many, mle.Weibull, mle.censored(times, events))
    assert list(fits.status) == ["converged", "boundary", "boundary", "invalid_data"]
    expected = stats.weibull_min.fit(stats.CensoredData([3, 5, 9], right=[12, 12]), floc=0)[::2]
    assert list(fits[0].params.values()) == pytest.approx(expected, rel=1e-4)
    # With no failure the scale is infinite, whatever the shape.
    np.testing.assert_array_equal(
        [fits.params["scale"][1:3], fits.params["shape"][1:3]], [[INF] * 2, [np.nan] * 2]
    )
    np.testing.assert_allclose(fits.loglik[1:3], 0, atol=1e-9)
    assert "event flag 2 at position 1" in fits[3].message
    as_intervals = mle.interval_censored(times[0], np.where(events[0], times[0], INF))
    assert_same_fit(mle.fit(mle.Weibull, as_intervals), fits[0])


def test_intervals_are_cut_to_the_truncation_window():
    low, high = np.array([-INF, 1, 2.5, 3, 4]), np.array([2, 3, 2.5, INF, 9])

    def loglik(mu, sigma):
        normal = stats.norm(mu, sigma)
        mass = normal.cdf(np.minimum(high, 6)) - normal.cdf(np.maximum(low, 0))
        return np.log(
            np.where(low == high, normal.pdf(low), mass) / (normal.cdf(6) - normal.cdf(0))
        ).sum()

    fit = mle.fit(mle.Normal, mle.interval_censored(low, high), truncation=(0, 6))
    best = optimize.minimize(lambda point: -loglik(*point), [3, 1], method="Nelder-Mead", tol=1e-12)
    assert list(fit.params.values()) == pytest.approx(best.x, rel=1e-6)
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-10)


def test_a_censored_count_is_above_its_time():
    x = mle.censored([2, 3, 1.5], [True, False, False])
    expected = stats.poisson.logpmf(2, 3) + stats.poisson.logsf([3, 1], 3).sum()
    assert mle.loglik(mle.Poisson, x, {"rate": 3}) == pytest.approx(expected, rel=1e-12)


def test_an_interval_far_in_a_tail_keeps_its_digits():
    found = mle.loglik(
        mle.Normal, mle.interval_censored([40, -41], [41, -40]), {"mu": 0, "sigma": 1}
    )
    assert found == pytest.approx(2 * stats.norm.logsf(40), rel=1e-12)


@pytest.mark.parametrize(
    ("model", "x", "truncation", "message"),
    [
        (mle.Exponential, mle.censored([5, 2], [1, 0]), ([0, 3], None), "position 1 .* entry at 3"),
        (mle.Exponential, mle.censored([5, 3], [1, 1]), ([0, 3], None), "position 1 .* entry at 3"),
        (
            mle.Normal,
            mle.interval_censored([1, 4], [2, 3]),
            (0, 6),
            "position 1 has low 4.0 above high 3",
        ),
        (
            mle.Normal,
            mle.interval_censored([1, 7], [2, 8]),
            (0, 6),
            "position 1 .* leaves no value",
        ),
        (mle.Normal, mle.interval_censored([1, 7], [2, 7]), (0, 6), "7.0 at position 1 is above"),
        (mle.Normal, [1, 2], 0, "must be a pair"),
        (mle.Pareto, [1, 2], (0.5, None), "cannot be censored"),
        (mle.VonMises, [1, 2], (0.5, None), "no order"),
        (my_normal, [1, 2], (0.5, None), "needs a logcdf"),
    ],
)
def test_an_impossible_row_or_call_is_named(model, x, truncation, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mle.fit(model, x, truncation=truncation)
