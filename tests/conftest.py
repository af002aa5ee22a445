import collections
import os
import shutil
import signal
import tempfile

import pytest
from hypothesis import Phase, settings

from tests.support import material, standins
from tests.support.machine import Machine

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")
# A run that was started in the background ignores Ctrl-C, and so would its children.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a sampled test, `make test` runs every third case, and `make test-real` the others."""
    seen = collections.Counter()
    for item in items:
        if item.get_closest_marker("sampled") and not item.get_closest_marker("real"):
            if seen[item.function] % 3:
                item.add_marker(pytest.mark.real)
            seen[item.function] += 1


@pytest.fixture
def scratch():
    """Open to other users, and on the package cache's disk so that conda can link."""
    material.CACHE.mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix="t-", dir=material.CACHE)
    os.chmod(folder, 0o755)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def machine(scratch):
    return Machine(scratch)


@pytest.fixture
def lab(machine):
    """Two toolkits with a cuDNN copied into each, TensorFlow 1.4, and an empty environment."""
    machine.toolkit("8.0.61", cudnn="6.0.21")
    machine.toolkit("10.0.130", cudnn="7.6.5")
    standins.tensorflow_1_4(machine.environment("tf14"))
    machine.environment("other")
    return machine
