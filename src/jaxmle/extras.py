"""Optional packages, imported when a feature first needs them."""

import importlib
from typing import Any


def require(module: str, extra: str, feature: str) -> Any:
    """The module, or an error that names the extra which installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{feature} needs {module.partition('.')[0]}; install it with "
            f"pip install 'jaxmle[{extra}]'."
        ) from error
