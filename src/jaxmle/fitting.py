"""`fit` and `fit_many`."""

import warnings
from typing import Any, Unpack

import numpy as np

from jaxmle.distributed import solve_anywhere
from jaxmle.inputs.task import Options, read_task
from jaxmle.modeling.models import Model
from jaxmle.report.statuses import count_statuses
from jaxmle.result import Fit, FitWarning
from jaxmle.selection import Selection


def fit(model: Model | str, x: Any, **options: Unpack[Options]) -> Fit:
    """Fit a model to one dataset by maximum likelihood.

    >>> import jaxmle as mle
    >>> fit = mle.fit(mle.NormalVariance, [1, 2, 3])
    >>> fit.status, round(float(fit.params["variance"]), 4)
    ('converged', 0.6667)

    Args:
        model: A family, its name, or a function decorated with `mle.model`.
        x: The observations. NaN, None and masked entries are left out. `mle.censored` or
            `mle.interval_censored` may stand in their place.
        start: Where the loop begins, by name. By default the family's own estimate, with
            retries from other starts if neither `start` nor `optimizer` is given.
        fixed: Values to hold, by name.
        bounds: A narrower range (low, high), by name. None leaves a side open.
        weights: Frequency weights: 3 means that the row occurs three times.
        truncation: (low, high), to condition on low < X <= high. Each side is None, a scalar,
            or a value per row.
        data: A dataframe or dict of columns. It supplies the model's covariates, and lets a
            column name stand for an array.
        formulas: Covariates by parameter, such as {"mu": "~ x + g"}, in formulaic's syntax.
            Formulas are code, so use only those that you trust.
        offset: A column to add to a parameter's link, by name.
        cov: "observed" (the default), "opg" or "sandwich". None has a small-sample factor.
        cluster: A label for each row, for the cluster sandwich.
        optimizer: Any optax transformation. The default is `mle.newton()`.
        transform: If False, the optimizer sees the natural parameters and the summed negative
            log-likelihood, unscaled.
        max_steps: By default 2,000 for `newton`, and 10,000 for any other optimizer.
        tol: The largest remaining Newton step, in standard errors. By default the loop aims
            for 5e-11, and once progress stops accepts 1e-6, or what rounding allows.
        trace: Whether to keep the path in `fit.trace`.
        starts, seed: How many starts to try, and how to scatter them. The best maximum wins.

    Raises:
        ValueError: If nothing was observed, or a value is invalid.

    Warns:
        FitWarning: For any other status than "converged", unless it is the family's usual edge.
    """
    result = Fit(Selection(solve_anywhere(read_task(model, x, options))))
    if result.converged:
        return result
    if result.status in ("no_data", "invalid_data"):
        raise ValueError(result.message)
    if _needs_warning(result):
        warnings.warn(
            f"{result.model.name} fit is {result.status}. {result.message}", FitWarning, 2
        )
    return result


def fit_many(
    model: Model | str,
    x: Any,
    *,
    axis: int = -1,
    by: Any = None,
    dim: Any = None,
    **options: Unpack[Options],
) -> Fit:
    """Fit a model to each of many datasets, with the options of `fit`.

    >>> import jaxmle as mle
    >>> mle.fit_many("exponential", [[1, 2, 3], [4, 6]]).params["rate"].round(6)
    array([0.5, 0.2])

    Args:
        x: An array whose axis `axis` holds the observations, or a list of datasets of any lengths.
        by: The name of a column of keys, or a list of names. Each key's rows are a dataset.
        dim: For an xarray DataArray, the dimension that holds the observations.

    `start`, `fixed` and `bounds` may give one value per dataset. A bad dataset gets a status and
    never raises. One `FitWarning` counts the statuses if any needs attention.
    """
    result = Fit(Selection(solve_anywhere(read_task(model, x, options, axis, by, dim))))
    ending = "Their .status and .message say which and why."
    if keyless := result._selection.task.labels.keyless:
        ending += f" {keyless:,} rows had no key and were left out."
    if keyless or _needs_warning(result):
        warnings.warn(
            f"{result.model.name} fits: {count_statuses(np.asarray(result.status))}. " + ending,
            FitWarning,
            2,
        )
    return result


def _needs_warning(result: Fit) -> bool:
    if np.all(result.converged):
        return False
    ordinary = np.asarray(result.status) == "boundary"
    for name, on_edge in result.at_boundary.items():
        if name not in result.model.facts.edges:
            ordinary &= ~np.reshape(on_edge, (*result.shape, -1)).any(axis=-1)
    return not np.all(result.converged | (ordinary & bool(result.model.facts.edges)))
