"""What the caller calls each dataset."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class Labels:
    """The names that results carry back to the caller.

    Attributes:
        library: The caller's dataframe library, as narwhals knows it.
        keys: For `by=`, a narwhals series by name, with a value for each dataset.
        keyless: How many rows had no key.
    """

    library: Any = None
    keys: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    keyless: int = 0
