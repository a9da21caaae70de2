"""Likelihood-ratio, Wald and score statistics, and their p-values."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxmle.batch.engine import Engine
from jaxmle.inference import replicates
from jaxmle.inference.drawing import seed_words
from jaxmle.inference.nesting import Null
from jaxmle.inference.quantities import link_slope, to_link
from jaxmle.inference.refits import from_any_params, requests_for
from jaxmle.inputs.options import make_requests
from jaxmle.selection import Selection
from jaxmle.solution import Estimates
from jaxmle.solve.records import Outcome, Record, request_packing
from jaxmle.solve.trust_region import newton

_erfc = np.vectorize(math.erfc, otypes=[float])


def chi_square_tail(statistic: np.ndarray, df: np.ndarray) -> np.ndarray:
    """The finite sum that whole degrees of freedom allow. It keeps its digits far into the tail."""
    half, odd = statistic / 2, df % 2 == 1
    with np.errstate(all="ignore"):
        total = np.where(odd, _erfc(np.sqrt(half)), np.exp(-half))
        for twice in range(1, int(np.nanmax(df, initial=0))):
            term = np.exp(twice / 2 * np.log(half) - half - math.lgamma(twice / 2 + 1))
            total += np.where((odd == twice % 2) & (twice < df) & (half < np.inf), term, 0)
    return np.where(df > 0, np.minimum(total, 1), np.nan)


def likelihood_ratio(small: Estimates, big: Estimates) -> np.ndarray:
    """NaN where a fit failed, or where the larger model fits worse and so missed its maximum."""
    statistic = 2 * (big.loglik - small.loglik)
    valid = small.has_maximum & big.has_maximum & (statistic > -1e-6 - 1e-11 * abs(big.loglik))
    return np.where(valid, np.maximum(statistic, 0), np.nan)


def simulate_ratios(
    small: Selection, big: Selection, reps: int, seed: int | None
) -> replicates.Tally:
    replicates.check_simulation(small, "The bootstrap test")
    tally, words = (
        replicates.Tally(likelihood_ratio(small.estimates, big.estimates), reps),
        seed_words(seed),
    )
    for chunk in replicates.plan_chunks(small, ~np.isnan(tally.statistic), reps, True, big):
        columns, ratios = [chunk.columns(small), chunk.columns(big)], []
        for changed in replicates.simulated(small, chunk, columns[0], words):
            both = (
                replicates.refit(each, chunk, own, changed).estimates
                for each, own in zip((small, big), columns, strict=True)
            )
            ratios.append(likelihood_ratio(*both).reshape(len(chunk.members), -1))
        tally.count(chunk.members, np.concatenate(ratios, axis=1))
    return tally


def null_from_values(big: Selection, values: Mapping[str, Any]) -> Null:
    requests = make_requests(big.problem, big.shape, {}, values, {}, "null")
    params = request_packing(big.problem).unpack(requests).params
    tested = np.zeros(big.problem.size, bool)
    for entry in big.problem.entries:
        tested[entry.in_params] = entry.name in values
    if not tested.any() or (tested & big.task.held).any():
        raise ValueError("The hypothesis must give values for parameters that were estimated.")
    return Null(params, tested)


def count_restrictions(big: Selection, null: Null) -> int:
    entries = big.problem.entries
    return sum(each.constraint.dimension for each in entries if null.tested[each.in_params].any())


def wald_statistic(big: Selection, null: Null) -> np.ndarray:
    """On the link scale, so that it agrees with the Wald interval."""
    found, tested = big.estimates, null.tested
    limits, params = big.problem.limits[:, tested], found.params[:, tested]
    with np.errstate(all="ignore"):
        links = to_link(params, *limits) - to_link(null.params[:, tested], *limits)
        gaps = links / link_slope(params, *limits)
    statistic = _quadratic_form(
        gaps, found.cov[:, tested][:, :, tested], count_restrictions(big, null)
    )
    return np.where(null.on_edge(big), np.nan, statistic)


def score_statistic(small: Selection, big: Selection, null: Null) -> np.ndarray:
    """The Newton step from the null, in the tested entries, against its own covariance.

    The observed information at the null may be indefinite, and on an edge it vanishes. There
    the outer product of the scores stands in for it.
    """
    usable = np.flatnonzero(small.estimates.has_maximum & ~np.isnan(big.estimates.nobs))
    record = evaluate_null(small, big, null, usable)
    edges, statistic = null.edges(big)[usable], np.full(len(big.indices), np.nan)
    on_edge = null.on_edge(big)[usable]
    with np.errstate(all="ignore"):
        tested = np.abs(record.jacobian[:, null.tested]) * record.unit[:, None, :] > 0
        spread = np.diagonal(record.meat, axis1=1, axis2=2)
        unit = np.where(on_edge[:, None] & tested.any(axis=1), spread**-0.5, record.unit)
        unit = np.where((record.free != 0) & np.isfinite(unit), unit, 0)
        hessian, meat = (
            unit[:, :, None] * each * unit[:, None, :] for each in (record.hessian, record.meat)
        )
        indefinite = np.linalg.eigvalsh(np.nan_to_num(hessian))[:, 0] < -1e-7
        by_scores = indefinite | on_edge | (big.problem.cov == "opg")
        inverse = _invert_where_curved(np.where(by_scores[:, None, None], meat, hessian))
        rows = record.jacobian[:, null.tested] * unit[:, None, :]
        step = -(rows @ inverse @ (record.gradient * unit)[..., None])[..., 0]
        cov = inverse @ meat @ inverse if big.problem.cov == "sandwich" else inverse
        values = _quadratic_form(step, rows @ cov @ rows.mT, count_restrictions(big, null))
    # A score that points out of the range is no evidence against the edge.
    outward = (step * edges[:, null.tested] > 0).all(axis=1)
    statistic[usable] = np.where(outward | (record.outcome == Outcome.CONVERGED), 0, values)
    return statistic


def evaluate_null(small: Selection, big: Selection, null: Null, usable: np.ndarray) -> Record:
    """The big model at the small fit. It must give the same likelihood there."""
    problem = from_any_params(
        big.problem, optimizer=newton(), transform=True, trace=False, internal=False, cov="opg"
    )
    engine, indices = Engine(problem, big.task.datasets), big.indices[usable]
    requests = requests_for(problem, big, indices)
    request = engine.requests.unpack(requests)
    # An infinite coefficient has no coordinates, and this one is as good.
    predicted = np.isinf(problem.limits).all(axis=0)
    deep = np.where(predicted & np.isinf(null.params), 40 * np.sign(null.params), null.params)
    request.params[:, ~big.task.held], request.bounds[...] = deep[usable][:, ~big.task.held], np.nan
    controls = big.task.controls._replace(max_steps=0, tolerance=1e-9, fallback=1e-9)
    record = engine.records.unpack(engine.run(indices, requests, controls))
    loglik = small.estimates.loglik[usable]
    if (abs(record.loglik - loglik) > 1e-3 + 1e-9 * abs(loglik)).any():
        raise ValueError("The first fit is not a special case of the second, so nothing is tested.")
    return record


def _invert_where_curved(matrices: np.ndarray) -> np.ndarray:
    """Leave out the flat directions, such as that of another parameter on its edge."""
    scale = np.sqrt(np.fmax(np.diagonal(matrices, axis1=1, axis2=2), 1))
    scale = scale[:, :, None] * scale[:, None, :]
    values, vectors = np.linalg.eigh(np.nan_to_num(matrices / scale))
    return (
        vectors * np.where(values > 1e-9, 1 / values, 0)[:, None, :]
    ) @ vectors.mT / scale + 0 * matrices


def _quadratic_form(gaps: np.ndarray, cov: np.ndarray, rank: int) -> np.ndarray:
    """gaps' cov^-1 gaps, for a covariance that should have this rank. NaN if it has less."""
    with np.errstate(all="ignore"):
        spread = np.sqrt(np.diagonal(cov, axis1=1, axis2=2))
        correlation = cov / spread[:, :, None] / spread[:, None, :]
        known = np.isfinite(correlation).all(axis=(1, 2))
        values, vectors = np.linalg.eigh(np.where(known[:, None, None], correlation, 0))
        parts = ((gaps / spread)[:, None, :] @ vectors)[:, 0] ** 2 / values
    return np.where(values[:, -rank] > 1e-13, parts[:, -rank:].sum(axis=1), np.nan)
