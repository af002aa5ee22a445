import pytest

from tests.support.small_wheels import WheelIndex
from tests.support.syncing import prepared


@pytest.fixture
def index():
    with WheelIndex() as index:
        for version, day in (("1.0", "2019-01-01"), ("2.0", "2021-06-01"), ("3.0", "2025-01-01")):
            index.add("leaf", version, day)
        index.add("branch", "1.0", "2019-01-01", requires=["leaf"])
        index.add("six", "1.0", "2019-01-01")
        yield index


@pytest.fixture
def user(machine, index):
    return prepared(machine, index)


@pytest.fixture
def private():
    """A second index."""
    with WheelIndex() as private:
        yield private
