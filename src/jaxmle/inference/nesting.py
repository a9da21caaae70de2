"""How two fits relate: whether they share their rows, and where the smaller lies in the larger."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxmle.families import FAMILIES
from jaxmle.inference.quantities import to_link
from jaxmle.inference.refits import require_unchanged
from jaxmle.inference.replicates import complete_rows
from jaxmle.modeling.models import Model
from jaxmle.modeling.support import REAL_LINE
from jaxmle.selection import Selection
from jaxmle.solve.keys import DESIGN, ENTRY, EVENT, EXIT, HIGH, WEIGHTS, X
from jaxmle.solve.records import request_packing

_CHUNK_CELLS = 2**22

# Each parameter of the larger family that is not the smaller one's namesake: a constant, or the
# smaller one's parameter with a power.
_SPECIAL_CASES: dict[tuple[str, str], dict[str, Any]] = {
    ("exponential", "gamma"): {"shape": 1},
    ("exponential", "gamma_mean"): {"shape": 1, "mu": ("rate", -1)},
    ("exponential", "weibull"): {"shape": 1, "scale": ("rate", -1)},
    ("exponential", "gpd"): {"shape": 0, "scale": ("rate", -1)},
    ("gumbel", "gev"): {"shape": 0},
    ("weibull", "weibull3"): {"loc": 0},
    ("cauchy", "student_t"): {"df": 1},
    ("normal", "student_t"): {"df": np.inf, "loc": ("mu", 1), "scale": ("sigma", 1)},
    ("poisson", "negative_binomial"): {"size": np.inf, "mu": ("rate", 1)},
}
_NAMES = {family: name for name, family in FAMILIES.items()}


def require_same_rows(selections: list[Selection]) -> None:
    """Likelihoods can be compared only on the same observations, and in the same measure."""
    first = selections[0]
    kinds = {
        kind: each.problem.model.name for each in selections if (kind := _kind(each.problem.model))
    }
    if len(kinds) > 1:
        listing = " and ".join(f"{name} gives {kind}" for kind, name in kinds.items())
        raise ValueError(f"{listing}, so their likelihoods cannot be compared.")
    for each in selections:
        require_unchanged(each)
    for other in selections[1:]:
        if other.shape != first.shape:
            raise ValueError(f"The fits are of different batches: {first.shape} and {other.shape}.")
        size = max(1, _CHUNK_CELLS // max(first.task.datasets.length, 1))
        for start in range(0, len(first.indices), size):
            part = slice(start, start + size)
            if not all(map(np.array_equal, _observed(first, part), _observed(other, part))):
                raise ValueError(
                    "The fits were made on different rows. Fit the same observations and weights, "
                    "and first drop any row that lacks a covariate which only one of them uses."
                )


def _kind(model: Model) -> str | None:
    """None for a user's model that has not said."""
    support = model.facts.support
    if support == REAL_LINE and not (model.facts.units or model in _NAMES):
        return None
    return (
        "masses"
        if support.discrete
        else "densities and a mass at 0"
        if support.atom
        else "densities"
    )


def _observed(selection: Selection, part: slice) -> list[np.ndarray]:
    datasets = selection.task.datasets
    columns = {name: datasets.take(name, selection.indices[part]) for name in datasets.columns}
    used = complete_rows(columns) & (columns.get(WEIGHTS, 1) != 0)
    absent = {X: 0, WEIGHTS: 1, EVENT: 1, HIGH: np.inf, ENTRY: -np.inf, EXIT: np.inf}
    values = [
        columns[name][used] if name in columns else np.broadcast_to(default, used.sum())
        for name, default in absent.items()
    ]
    return [used.sum(axis=1), *values]


class Null(NamedTuple):
    """A hypothesis within a fit's own parameters.

    Attributes:
        params: By dataset. Only the tested entries need be there.
        tested: Which entries it restricts.
    """

    params: np.ndarray
    tested: np.ndarray

    def on_edge(self, big: Selection) -> np.ndarray:
        return np.asarray(self.edges(big).any(axis=1))

    def edges(self, big: Selection) -> np.ndarray:
        """-1 or 1 where a tested value lies on its lower or upper edge, and otherwise 0."""
        low, high = big.problem.limits
        if big.problem.bounded:
            bounds = big.take(request_packing(big.problem).unpack(big.task.requests).bounds)
            low, high = np.fmax(low, bounds[:, 0]), np.fmin(high, bounds[:, 1])
        return self.tested * ((self.params >= high) * 1 - (self.params <= low))


def loses_a_part(small: Selection, big: Selection) -> bool:
    """Whether the null is an edge that no one value names: a component, or all extra spread."""
    one, other = small.problem.model, big.problem.model
    names = _NAMES.get(one), _NAMES.get(other)
    return one is not other and bool(
        other.facts.components or names == ("binomial", "beta_binomial")
    )


def embed(small: Selection, big: Selection) -> Null | None:
    """The small fit in the big one's parameters, or None if the way there is not known."""
    sources = _sources(small.problem.model, big.problem.model)
    if sources is None or len(small.problem.offsets) != len(big.problem.offsets):
        return None
    own = small.take(small.solution.reached)
    blocks = {block.name: block for block in small.problem.blocks}
    params, tested = np.zeros((len(own), big.problem.size)), np.ones(big.problem.size, bool)
    for name, _, place, _ in big.problem.blocks:
        source, terms = sources.get(name, (name, 1)), _terms(big, name)
        if isinstance(source, tuple):
            in_small, present = blocks[source[0]].in_params, _terms(small, source[0])
            values, held = own[:, in_small], small.task.held[in_small]
            with np.errstate(all="ignore"):
                values = values * source[1] if present else values ** source[1]
        else:
            values, held, present = np.full((len(own), 1), float(source)), np.ones(1, bool), ()
        if terms and not present:
            if big.problem.model.constraints[name].shape:
                return None
            with np.errstate(all="ignore"):
                values = to_link(values, *big.problem.model.constraints[name].limits)
            present = ("Intercept",)
        if not set(present) <= set(terms):
            return None
        places = np.r_[place]
        if terms:
            places = places.reshape(-1, len(terms))[
                :, [terms.index(term) for term in present]
            ].ravel()
        params[:, places], tested[places] = values, held
    return Null(params, tested & ~big.task.held)


def designs_nest(small: Selection, big: Selection) -> bool:
    """Whether the big fit's columns span the small one's, as a factor's span a trend in it."""
    for name in {*small.task.designs, *big.task.designs}:
        inner, outer = (
            each.task.datasets.take(DESIGN + name, each.indices[:1])[0]
            if name in each.task.designs
            else np.ones((each.task.datasets.lengths[each.indices[0]], 1))
            for each in (small, big)
        )
        if len(inner) != len(outer):
            continue
        kept = np.isfinite(inner).all(axis=1) & np.isfinite(outer).all(axis=1)
        inner, outer = (
            each[kept] / np.abs(each[kept]).max(axis=0, initial=1e-300) for each in (inner, outer)
        )
        if (np.abs(inner - outer @ np.linalg.lstsq(outer, inner)[0]) > 1e-6).any():
            return False
    return True


def _terms(selection: Selection, name: str) -> tuple[str, ...]:
    designs = selection.task.designs
    return designs[name].terms if name in designs else ()


def _sources(small: Model, big: Model) -> Mapping[str, Any] | None:
    if (small.name, small.constraints) == (big.name, big.constraints):
        return {}
    if big.name == f"ZeroInflated{small.name}":
        return {"zero": 0}
    return _SPECIAL_CASES.get((_NAMES.get(small, ""), _NAMES.get(big, "")))
