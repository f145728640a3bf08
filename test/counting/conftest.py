import pytest
from counting.scenes import scenes

from mesa_vision import DensityCounter


@pytest.fixture(scope='session')
def counter():
    """A default counter of bright discs on a dark ground."""
    return DensityCounter().fit(*scenes(range(6)))
