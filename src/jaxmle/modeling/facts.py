"""What a model may know about itself beyond its density."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from jax import Array

from jaxmle.modeling.support import REAL_LINE, Support

Values = dict[str, Any]
Rule = Callable[..., Values]


def apply_rule(
    rule: Rule,
    x: Array,
    weights: Array,
    attempt: Array,
    known: Values,
    precise: bool = False,
    /,
    **covariates: Array,
) -> Values:
    """Call a rule with those of the optional arguments that it names."""
    named = inspect.signature(rule).parameters
    offered = {"attempt": attempt, "known": known, "precise": precise}
    optional = {name: value for name, value in offered.items() if name in named}
    return rule(x, weights, **optional | covariates)


@dataclasses.dataclass(frozen=True)
class Facts:
    """The options of `Model.using`. All are optional.

    Functions written `f(x, ...)` take the same arguments as the log density. A rule sees one
    whole dataset, `rule(x, weights, **covariates)`, and returns parameter values by name. Rows
    of weight 0 are padding: they repeat a real row. A rule may also name the arguments
    `attempt`, an index below `attempts`; `known`, each parameter's held value or NaN; and
    `precise`, a Python bool that is true for a plain sample, where a closer start saves steps.

    Attributes:
        start: A rule for the default start. It may leave parameters out.
        attempts: How many different starts that rule offers.
        search_below: Datasets smaller than this may have several maxima, and get every start.
        closed_form: A rule for the exact estimator, and the default start if there is no other.
        support: The values that an observation can take.
        logcdf, logsf: `f(x, ...)`, the log of P(X <= x) and of P(X > x). One implies the other.
        tails: `f(x, ...)` giving both of those at once.
        quantile: `f(probability, ...)`. By default the distribution function is inverted.
        sample: `f(key, shape, ...)`. By default, quantiles of uniform draws.
        units: For a family closed under rescaling, the power of the data's unit that each
            parameter carries: 1 for a location or scale, -1 for a rate, 0 if left out.
        rough_link: For the one parameter that sets the level of counts, `f(x, unexplained)`: values
            whose least-squares fit starts its formula. `unexplained(x)` is a residual variance.
        degenerate: `f(x)`, true for data that leave no maximum, such as constant data. It gets a
            NumPy array with a dataset in each row, and NaN for padding.
        unbounded: `f(**params)`, true in a corner where the likelihood grows without limit. A
            search that lingers there is stopped.
        edges: Parameters whose maximum lies on the edge of the support, given by `closed_form`.
        kinks: Parameters whose maximum lies at a kink, given by `closed_form`, each with
            `f(**params)`, the information in one observation.
        internal: Better coordinates for the search, used when no parameter is restricted.
        components: What `mle.mixture` knows of its components.
        event_ndim: 1 if each observation is a vector.
        series: Whether the log density takes a whole series. `mle.series_model` sets it.
        resize: `f(length)`, the `Model` of that size, where the size comes from the data.
        note: A line for the summary.
    """

    start: Rule | None = None
    attempts: int = 1
    search_below: float = 0
    closed_form: Rule | None = None
    support: Support = REAL_LINE
    logcdf: Callable[..., Array] | None = None
    logsf: Callable[..., Array] | None = None
    tails: Callable[..., tuple[Array, Array]] | None = None
    quantile: Callable[..., Array] | None = None
    sample: Callable[..., Array] | None = None
    units: Mapping[str, int] = dataclasses.field(default_factory=dict)
    rough_link: Mapping[str, Callable[..., Array]] = dataclasses.field(default_factory=dict)
    degenerate: Callable[[np.ndarray], np.ndarray] | None = None
    unbounded: Callable[..., Array] | None = None
    edges: tuple[str, ...] = ()
    kinks: Mapping[str, Callable[..., Array]] = dataclasses.field(default_factory=dict)
    internal: "Internal | None" = None
    components: "Components | None" = None
    event_ndim: int = 0
    series: bool = False
    resize: Callable[[int], Any] | None = None
    note: str = ""

    @property
    def irregular(self) -> tuple[str, ...]:
        """The parameters whose maximum is not a zero of the score."""
        return (*self.edges, *self.kinks)


@dataclasses.dataclass(frozen=True)
class Internal:
    """The same distributions in parameters that suit Newton's method.

    Attributes:
        model: The `Model` in those parameters.
        outward: `f(**its_params)`, giving the public parameters.
        inward: The inverse.
    """

    model: Any
    outward: Callable[..., Values]
    inward: Callable[..., Values]


@dataclasses.dataclass(frozen=True)
class Components:
    """The interchangeable parts of a mixture. Every parameter has a first axis of them.

    Attributes:
        key, sign: They are reported in the order of this parameter times this sign.
        log_densities: `f(x, ...)`, giving each one's log weight and its own log density.
        dimension: How many numbers fix one of them.
    """

    key: str
    sign: int
    log_densities: Callable[..., tuple[Array, Array]]
    dimension: int
