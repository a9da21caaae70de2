"""Tests of a smaller model within a larger one."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxmle.batch.meter import metered
from jaxmle.findings import Significance
from jaxmle.inference import hypotheses, nesting
from jaxmle.inference.nesting import Null
from jaxmle.modeling.names import require_known
from jaxmle.result import Fit, FitWarning, selections_of
from jaxmle.selection import Selection

_ON_EDGE = "The null lies on an edge (boundary) of the parameter space, "


def lr_test(
    small: Fit, big: Fit, method: str = "chi2", *, reps: int = 999, seed: int | None = 0
) -> Significance:
    """The likelihood-ratio test of `small` within `big`, fitted to the same rows.

    `method` is "chi2", or "bootstrap" to refit both models to `reps` simulations of `small`.
    """
    require_known([method], ("chi2", "bootstrap"), "method")
    one, other = _nested(small, big)
    null = nesting.embed(one, other)
    same_model = one.problem.model is other.problem.model
    if null is None and same_model and not nesting.designs_nest(one, other):
        raise ValueError("The first fit's formulas are not within the second's; use mle.compare.")
    on_edge = np.full(len(one.indices), nesting.loses_a_part(one, other))
    on_edge |= False if null is None else null.on_edge(other)
    statistic = hypotheses.likelihood_ratio(one.estimates, other.estimates)
    df = np.where(np.isnan(statistic), np.nan, other.estimates.dimension - one.estimates.dimension)
    if worse := (
        np.isnan(statistic) & one.estimates.has_maximum & other.estimates.has_maximum
    ).sum():
        warnings.warn(
            f"The larger model fits {worse:,} of the datasets worse, so they get NaN. Either the "
            "models are not nested, or it missed its maximum: try starts=.",
            FitWarning,
            2,
        )
    if method == "chi2":
        advice = (
            "so the chi-square p-value is only approximate; method='bootstrap' allows for that."
        )
        return _by_chi_square("Likelihood-ratio test", other, statistic, df, on_edge, advice)
    with metered("Simulating", 2 * len(statistic) * reps):
        tally = hypotheses.simulate_ratios(one, other, reps, seed)
    values = {"statistic": statistic, "df": df, **tally.columns, "null_on_edge": on_edge}
    message = _ON_EDGE + "which the bootstrap allows for." if on_edge.any() else ""
    return Significance(other, f"Likelihood-ratio test, {reps:,} replicates", values, message)


def wald_test(small: Fit, big: Fit | Mapping[str, Any]) -> Significance:
    """The Wald test of `small` within `big`, on the link scale and with `big`'s own covariance.

    `wald_test(fit, {"mu.x": 0})` tests given values, and needs no second fit.
    """
    if isinstance(big, Mapping):
        (other,) = selections_of([small])
        null = hypotheses.null_from_values(other, big)
    else:
        _, other, null = _embedded(small, big)
    advice = "where the Wald test has no meaning; use lr_test."
    return _of_null("Wald test", other, null, hypotheses.wald_statistic(other, null), advice)


def score_test(small: Fit, big: Fit) -> Significance:
    """The score test of `small` within `big`. It takes `big`'s model, and not its estimates."""
    one, other, null = _embedded(small, big)
    if other.problem.model.facts.irregular:
        raise ValueError(f"{big.model.name} has a kink or a support edge, so it has no score test.")
    advice = "so the chi-square p-value is conservative; lr_test(method='bootstrap') is not."
    return _of_null("Score test", other, null, hypotheses.score_statistic(one, other, null), advice)


def _nested(small: Fit, big: Fit) -> tuple[Selection, Selection]:
    one, other = selections_of([small, big])
    nesting.require_same_rows([one, other])
    if one.task.dimension >= other.task.dimension:
        raise ValueError(
            f"The first fit must have fewer free parameters than the second, but they have "
            f"{one.task.dimension} and {other.task.dimension}. To rank models, use mle.compare."
        )
    return one, other


def _embedded(small: Fit, big: Fit) -> tuple[Selection, Selection, Null]:
    one, other = _nested(small, big)
    null = nesting.embed(one, other)
    if (
        null is None
        or hypotheses.count_restrictions(other, null) != other.task.dimension - one.task.dimension
    ):
        raise ValueError(
            "This test needs the first fit to be the second with some parameters fixed or some "
            "terms left out. lr_test needs only that they are nested."
        )
    return one, other, null


def _of_null(
    name: str, big: Selection, null: Null, statistic: np.ndarray, advice: str
) -> Significance:
    df = np.full(len(statistic), float(hypotheses.count_restrictions(big, null)))
    return _by_chi_square(name, big, statistic, df, null.on_edge(big), advice)


def _by_chi_square(
    name: str,
    big: Selection,
    statistic: np.ndarray,
    df: np.ndarray,
    on_edge: np.ndarray,
    advice: str,
) -> Significance:
    pvalue = hypotheses.chi_square_tail(statistic, df)
    values = {"statistic": statistic, "df": df, "pvalue": pvalue, "null_on_edge": on_edge}
    return Significance(big, name, values, _ON_EDGE + advice if on_edge.any() else "")
