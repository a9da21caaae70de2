import io
import sys

import pytest

import jaxmle as mle
from jaxmle.batch import meter


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_bar_shows_in_a_terminal_alone(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(meter, "_PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    mle.fit_many(mle.Normal, [[1, 2], [3, 5]])
    assert ("Fitting Normal" in screen.getvalue()) == bool(screen.getvalue()) == is_terminal
