"""Standard errors by the delta method, and intervals from them."""

import numpy as np

from jaxmle.inference.quantities import Entry, Quantities, from_link, link_slope, to_link
from jaxmle.selection import Selection


def estimate(selection: Selection, quantities: Quantities) -> tuple[np.ndarray, np.ndarray]:
    """Values and standard errors by dataset and quantity, or NaN for a fit that failed."""
    problem, found = selection.problem, selection.estimates
    params = np.where(found.has_maximum[:, None], found.params, np.nan)
    values = np.where(found.has_maximum[:, None], quantities.values(problem, params), np.nan)
    if isinstance(quantities.rule, Entry):
        return values, quantities.values(problem, found.stderr)
    if not quantities.smooth:
        return values, np.full_like(values, np.nan)
    # A parameter at infinity stays there, so the errors are those of the simpler model.
    inert = (np.isinf(params) | selection.task.held)[:, None, :]
    slopes = np.where(inert, 0, quantities.gradients(problem, params))
    unknown = ((slopes != 0) & np.isnan(found.stderr)[:, None, :]).any(axis=2)
    cov = np.nan_to_num(found.cov)
    with np.errstate(all="ignore"):
        variance = ((slopes @ cov) * slopes).sum(axis=2)
        # Far from the origin of a covariate, the terms can cancel to rounding error.
        unknown |= variance < 1e-12 * ((abs(slopes) @ abs(cov)) * abs(slopes)).sum(axis=2)
        at_limit = ~np.isfinite(to_link(values, *quantities.limits))
        return values, np.sqrt(np.where(unknown | at_limit, np.nan, variance))


def wald_ends(selection: Selection, quantities: Quantities, reaches: np.ndarray) -> np.ndarray:
    """For each reach, the value that many standard errors away along the link."""
    (values, errors), limits = estimate(selection, quantities), quantities.limits
    with np.errstate(all="ignore"):
        steps = reaches[:, None, None] * errors * link_slope(values, *limits)
        return np.where(errors == 0, values, from_link(to_link(values, *limits) + steps, *limits))
