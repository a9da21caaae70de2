import jax
import matplotlib
import pytest

matplotlib.use("Agg")


@pytest.fixture
def compiles():
    """A list that gains an entry whenever XLA compiles a program."""
    seen = []

    def listener(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listener)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listener)
