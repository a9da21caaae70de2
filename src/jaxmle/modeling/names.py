"""Errors for a name that is not among the choices."""

import difflib
from collections.abc import Collection, Iterable


def require_known(names: Iterable[str], choices: Collection[str], what: str) -> None:
    """Raise a `ValueError` that suggests the nearest choice. `what` is as in "family"."""
    for name in names:
        if name not in choices:
            nearest = difflib.get_close_matches(str(name).lower(), list(map(str, choices)), n=1)
            hint = f"did you mean {nearest[0]!r}?" if nearest else ""
            listing = f"the choices are {', '.join(map(str, choices))}."
            raise ValueError(f"Unknown {what} {name!r}; {hint or listing}")
