"""`Model`, and the decorators that make one from a JAX function."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmle.modeling import distribution
from jaxmle.modeling.constraints import Constraint, Interval, positive, unit_interval
from jaxmle.modeling.facts import Facts, Values
from jaxmle.modeling.names import require_known
from jaxmle.pickling import reduce_functions
from jaxmle.precision import in_float64

_LINK_PREFIXES: dict[Constraint, str] = {positive: "log_", unit_interval: "logit_"}
# By name. `families` fills it.
BUILT_IN: dict[str, "Model"] = {}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A log density with named, constrained parameters. Make one with `mle.model`.

    Attributes:
        name: The name in summaries and errors.
        log_density: The function as written.
        constraints: The range of each parameter, in order.
        linked: The parameters that the function takes on their link scale, with the name of
            that argument.
        covariates: The arguments that are columns of `data=`.
        facts: What `using` has added.
    """

    name: str
    log_density: Callable[..., Array]
    constraints: Mapping[str, Constraint]
    linked: Mapping[str, str] = dataclasses.field(default_factory=dict)
    covariates: tuple[str, ...] = ()
    facts: Facts = dataclasses.field(default_factory=Facts)

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(self.constraints)})"

    def __reduce__(self) -> Any:
        return (
            (_built_in, (self.name,)) if BUILT_IN.get(self.name) is self else reduce_functions(self)
        )

    def using(self, **facts: Any) -> "Model":
        """A copy that knows more: `start=`, `logcdf=`, `quantile=`, `sample=` and others.

        `jaxmle.modeling.facts.Facts` lists them all.
        """
        require_known(facts, [field.name for field in dataclasses.fields(Facts)], "model option")
        return dataclasses.replace(self, facts=dataclasses.replace(self.facts, **facts))

    def logpdf(self, x: Any, /, **params: Any) -> Any:
        """The log density, or log mass, at x. Like its kin below, it broadcasts."""
        return self._evaluate("logpdf", x, params)

    def logcdf(self, x: Any, /, **params: Any) -> Any:
        """log P(X <= x)."""
        self.require("logcdf")
        return self._evaluate("logcdf", x, params)

    def logsf(self, x: Any, /, **params: Any) -> Any:
        """log P(X > x)."""
        self.require("logcdf")
        return self._evaluate("logsf", x, params)

    def quantile(self, probability: Any, /, **params: Any) -> Any:
        """The least x with P(X <= x) >= probability."""
        self.require("quantile")
        return self._evaluate("quantile", probability, params)

    def sample(self, count: int | tuple[int, ...], /, *, seed: Any = None, **params: Any) -> Any:
        """Random draws. `count` is their number or shape, and the parameters broadcast to it.

        `seed` is an integer or a JAX key. Without one, every call differs.
        """
        self.require("sample")
        if seed is None or isinstance(seed, int | np.integer):
            words: Any = np.random.SeedSequence(seed).generate_state(2)
        else:
            words = jax.random.key_data(seed)
        # Halves of a word pass through either float type unchanged.
        halves = words[:, None] >> np.array([16, 0], np.uint32) & 0xFFFF
        return self._evaluate("sample", halves, params, tuple(np.atleast_1d(count).tolist()))

    def can(self, function: str) -> bool:
        """Whether the model has, or can derive, its "logcdf", "quantile" or "sample"."""
        facts = self.facts
        sources = (distribution.has_tails(facts), facts.quantile, facts.sample)
        return any(sources[: 1 + ("logcdf", "quantile", "sample").index(function)])

    def require(self, function: str, purpose: str = "This") -> None:
        if not self.can(function):
            raise ValueError(
                f"{purpose} needs a {function} function, and {self.name} has none; "
                f"give it one with model.using({function}=...)."
            )

    def arguments(self, params: Mapping[str, Any]) -> Values:
        """The keyword arguments of `log_density`, from parameters and covariates by name."""
        arguments = dict(params)
        for name, argument in self.linked.items():
            constraint = self.constraints[name]
            assert isinstance(constraint, Interval)
            link = constraint.to_link(arguments.pop(name))
            # Finite, so that an outcome of weight 0 at an edge adds 0 and not NaN.
            largest = jnp.sqrt(jnp.finfo(link.dtype).max)
            arguments[argument] = jnp.clip(link, -largest, largest)
        return arguments

    def restore_infinity(self, log_density: Array) -> Array:
        """Undo the clip in `arguments`, for an outcome that is impossible at an edge."""
        impossible = log_density <= -jnp.sqrt(jnp.finfo(log_density.dtype).max)
        return jnp.where(impossible, -jnp.inf, log_density) if self.linked else log_density

    def sized(self, length: int) -> "Model":
        """This family for vectors of the given length, if its size is open."""
        return self.facts.resize(length) if self.facts.resize else self

    def _evaluate(self, method: str, x: Any, params: Values, shape: tuple[int, ...] = ()) -> Any:
        names = [*self.constraints, *self.covariates]
        require_known(params, names, f"parameter of {self.name}")
        if missing := [name for name in names if name not in params]:
            raise TypeError(f"{self.name}.{method} needs a value for {', '.join(missing)}.")
        return _public_function(self, method, shape)(x, params)


def _built_in(name: str) -> Model:
    return BUILT_IN[name]


def open_sized(of_size: Callable[[int], Model]) -> Model:
    """Decorate a function from a length to a model, to take that length from the data."""

    sizes: dict[int, Model] = {}

    def named(length: int) -> Model:
        if length not in sizes:
            sizes[length] = dataclasses.replace(of_size(length), name=of_size.__name__)
        return sizes[length]

    return named(1).using(resize=named)


@functools.lru_cache(maxsize=256)
def _public_function(family: Model, method: str, shape: tuple[int, ...]) -> Callable[..., Any]:
    def function(x: Array, params: Values) -> Array:
        first = params[next(iter(family.constraints))]
        model = family.sized(first.shape[-1] if first.ndim else 1)
        arguments, facts = model.arguments(params), model.facts
        if method == "logpdf":
            result = _logpdf(model, x, arguments)
        elif method == "quantile":
            result = distribution.quantile(facts, x, arguments)
        elif method == "sample":
            halves = x.astype(jnp.uint32)
            key = jax.random.wrap_key_data(halves[:, 0] << 16 | halves[:, 1])
            result = distribution.sample(facts, key, shape, arguments)
        else:
            result = distribution.tails(facts, x, arguments)[method == "logsf"]
            result = jnp.where(jnp.isnan(x), jnp.nan, result)
        for name, constraint in model.constraints.items():
            valid = constraint.contains(params[name], edges=True)
            drawn_vectors = method == "sample" and facts.event_ndim
            result = jnp.where(valid[..., None] if drawn_vectors else valid, result, jnp.nan)
        return result

    return in_float64(function)


def _logpdf(model: Model, x: Array, arguments: Values) -> Array:
    facts = model.facts
    covariates = {name: arguments[name] for name in model.covariates}
    inside = facts.support.contains(x, facts.event_ndim, **covariates)
    missing = jnp.isnan(x).any(axis=-1) if facts.event_ndim else jnp.isnan(x)
    masked = jnp.where(inside[..., None] if facts.event_ndim else inside, x, facts.support.interior)
    value = model.log_density(x if facts.series else masked, **arguments)
    value = model.restore_infinity(value)
    return jnp.where(missing, jnp.nan, jnp.where(inside, value, -jnp.inf))


def model(**constraints: Constraint) -> Callable[[Callable[..., Array]], Model]:
    """Turn one observation's log density, in plain JAX, into a `Model`.

    Each keyword declares a parameter and its range. The function's first argument is the
    observation, and any undeclared argument is a column of `data=`. It may take a positive
    parameter as `log_<name>`, or a probability as `logit_<name>`, which is faster and exact
    near the edges.

    >>> import jax.scipy.stats
    >>> import jaxmle as mle
    >>> @mle.model(mu=mle.real, sigma=mle.positive)
    ... def my_normal(x, mu, sigma):
    ...     return jax.scipy.stats.norm.logpdf(x, mu, sigma)
    >>> round(float(mle.fit(my_normal, [1, 2, 3]).params["mu"]), 6)
    2.0
    """
    if not constraints:
        raise ValueError("A model needs at least one parameter, as in @mle.model(mu=mle.real).")
    for name, constraint in constraints.items():
        if not isinstance(constraint, Constraint):
            raise TypeError(
                f"The range of {name} must be a constraint such as mle.real or mle.positive, "
                f"but got {constraint!r}."
            )

    def decorate(function: Callable[..., Array]) -> Model:
        title = getattr(function, "__name__", "model")
        arguments = list(inspect.signature(function).parameters.values())[1:]
        open_ended = any(argument.kind is argument.VAR_KEYWORD for argument in arguments)
        names = [argument.name for argument in arguments]
        linked = {}
        for name, constraint in constraints.items():
            alias = _LINK_PREFIXES.get(constraint, "") + name
            if name not in names and alias in names and alias not in constraints:
                linked[name] = alias
            elif name not in names and not open_ended:
                raise ValueError(
                    f"{title} declares the parameter {name!r}, but takes no such argument "
                    "after the observation."
                )
        covariates = tuple(
            argument.name
            for argument in arguments
            if argument.name not in (*constraints, *linked.values())
            and argument.default is argument.empty
            and argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL)
        )
        return Model(title, function, constraints, linked, covariates)

    return decorate


def series_model(**constraints: Constraint) -> Callable[[Callable[..., Array]], Model]:
    """Like `model`, for a function that takes a whole series and gives a term per observation.

    Each term is the log density of that observation given the earlier ones. Covariates come
    whole too. The function never sees padding, so each new length compiles a program.
    """
    decorate = model(**constraints)
    return lambda function: decorate(function).using(series=True)
