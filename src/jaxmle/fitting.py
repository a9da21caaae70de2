"""`fit` and `fit_many`."""

import warnings
from collections.abc import Mapping
from typing import Any, TypedDict, Unpack

import numpy as np

from jaxmle.batch.engine import Engine
from jaxmle.batch.search import Strategy, maximize
from jaxmle.inputs.columns import gather_columns, make_datasets
from jaxmle.inputs.models import check_model, resolve_model, size_model
from jaxmle.inputs.options import (
    as_mapping,
    check_problem,
    make_controls,
    make_requests,
    require_count,
)
from jaxmle.modeling.models import Model
from jaxmle.modeling.names import require_known
from jaxmle.report.statuses import count_statuses
from jaxmle.result import Fit, FitWarning
from jaxmle.solution import Solution, make_estimates
from jaxmle.solve.incomplete import is_incomplete
from jaxmle.solve.problem import Problem
from jaxmle.solve.records import Outcome
from jaxmle.solve.trust_region import newton


class Options(TypedDict, total=False):
    """The keyword options of `fit` and `fit_many`, which `fit` describes."""

    start: Mapping[str, Any] | None
    fixed: Mapping[str, Any] | None
    bounds: Mapping[str, tuple[Any, Any]] | None
    weights: Any
    truncation: tuple[Any, Any] | None
    data: Any
    optimizer: Any
    transform: bool
    max_steps: int | None
    tol: float | None
    trace: bool
    starts: int | None
    seed: int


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
    result = Fit(solve(model, x, None, options))
    if result.converged:
        return result
    if result.status in ("no_data", "invalid_data"):
        raise ValueError(result.message)
    if _needs_warning(result):
        warnings.warn(
            f"{result.model.name} fit is {result.status}. {result.message}", FitWarning, 2
        )
    return result


def fit_many(model: Model | str, x: Any, *, axis: int = -1, **options: Unpack[Options]) -> Fit:
    """Fit a model to each of many datasets, with the options of `fit`.

    >>> import jaxmle as mle
    >>> mle.fit_many("exponential", [[1, 2, 3], [4, 6]]).params["rate"].round(6)
    array([0.5, 0.2])

    Args:
        x: An array whose axis `axis` holds the observations, or a list of datasets of any lengths.

    `start`, `fixed` and `bounds` may give one value per dataset. A bad dataset gets a status and
    never raises. One `FitWarning` counts the statuses if any needs attention.
    """
    result = Fit(solve(model, x, axis, options))
    if _needs_warning(result):
        warnings.warn(
            f"{result.model.name} fits: {count_statuses(np.asarray(result.status))}. "
            "Their .status and .message say which and why.",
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


def solve(
    family: Model | str, x: Any, axis: int | None, options: Options, closed_form: bool = False
) -> Solution:
    """Check the call and run the engine. `axis` is None for one dataset."""
    require_known(options, Options.__annotations__, "option")
    start, fixed, bounds = (
        as_mapping(options.get(name), name) for name in ("start", "fixed", "bounds")
    )
    optimizer, transform, starts = (
        options.get("optimizer"),
        options.get("transform", True),
        options.get("starts"),
    )
    if starts is not None:
        require_count(starts, "starts", 1)

    model = resolve_model(family)
    columns = gather_columns(
        model, x, options.get("weights"), options.get("data"), options.get("truncation")
    )
    datasets = make_datasets(columns, model.facts.event_ndim, axis)
    model = size_model(model, datasets, fixed, start)
    restricted = bool(fixed or bounds) or is_incomplete(columns)
    if closed_form and is_incomplete(columns):
        raise ValueError("There is no closed form for censored data; use mle.fit.")
    problem = Problem(
        model,
        optimizer=newton() if optimizer is None else optimizer,
        transform=bool(transform),
        trace=bool(options.get("trace")),
        internal=bool(model.facts.internal and transform and not restricted),
        bounded=bool(bounds),
        closed_form=closed_form,
        fingerprint=check_model(model, datasets),
    )
    check_problem(problem, start, bounds)
    controls = make_controls(problem, options.get("max_steps"), options.get("tol"))
    requests = make_requests(problem, datasets.shape, start, fixed, bounds)

    held, given = np.zeros(problem.size, bool), np.zeros(problem.dimension, bool)
    dimension = problem.dimension
    for name, constraint, in_params, in_point in problem.blocks:
        held[in_params], given[in_point] = name in fixed, name in start or name in fixed
        dimension -= constraint.dimension * (name in fixed)
    strategy = Strategy(
        retry=not start and optimizer is None,
        starts=starts and int(starts),
        seed=options.get("seed", 0),
        given=given | (problem.internal and bool(start)),
        restricted=restricted,
    )

    engine = Engine(problem, datasets)
    record = engine.records.unpack(maximize(engine, requests, controls, strategy))
    if fixed:
        unknown = np.isnan(engine.requests.unpack(requests).params[:, held]).any(axis=1)
        record.outcome[unknown] = Outcome.INVALID_DATA
    estimates = make_estimates(record, held, dimension, datasets.lengths)
    paths = None
    if problem.trace:
        replays = np.array(requests)
        replay = engine.requests.unpack(replays)
        replay.point[...], replay.attempt[...] = record.start, record.attempt
        paths = engine.trace(replays, controls, estimates.steps)
    return Solution(problem, datasets, held, estimates, paths)
