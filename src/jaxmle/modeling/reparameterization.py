"""The same family in other parameters."""

from collections.abc import Callable, Mapping
from typing import Any

from jaxmle.modeling.constraints import Constraint
from jaxmle.modeling.facts import Rule, Values, apply_rule
from jaxmle.modeling.models import Model


def reparameterize(
    parent: Model,
    name: str,
    constraints: Mapping[str, Constraint],
    *,
    to_parent: Callable[..., Values],
    from_parent: Callable[..., Values],
    units: Mapping[str, int] | None = None,
) -> Model:
    """A model that does everything through `parent`, with other parameters.

    `to_parent(**params)` and `from_parent(**parent_params)` convert between the two. `units`
    is as in `Model.using`.
    """
    facts = parent.facts
    if facts.irregular:
        raise ValueError(f"{parent.name} has a kink or a support edge, so it keeps its parameters.")

    def through_parent(function: Callable[..., Any] | None) -> Any:
        def wrapped(*leading: Any, **values: Any) -> Any:
            assert function
            params = to_parent(**{name: values.pop(name) for name in constraints})
            return function(*leading, **parent.arguments({**params, **values}))

        return function and wrapped

    def converted(rule: Rule | None) -> Rule | None:
        def wrapped(
            x: Any, weights: Any, /, attempt: Any, known: Values, **covariates: Any
        ) -> Values:
            assert rule
            return from_parent(
                **apply_rule(rule, x, weights, attempt, to_parent(**known), **covariates)
            )

        return rule and wrapped

    unbounded = facts.unbounded
    functions = ("logcdf", "logsf", "tails", "quantile", "sample")
    child = Model(
        name, through_parent(parent.log_density), constraints, {}, parent.covariates, facts
    )
    return child.using(
        **{function: through_parent(getattr(facts, function)) for function in functions},
        start=converted(facts.start),
        closed_form=converted(facts.closed_form),
        unbounded=unbounded and (lambda **params: unbounded(**to_parent(**params))),
        units=units or {},
        rough_link={},
        internal=None,
    )
