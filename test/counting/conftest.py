import pytest
from counting.scenes import scenes

from mesa_vision import DensityCounter


@pytest.fixture(scope='session')
def counter():
    """A forest that counts bright discs on a dark ground."""
    return DensityCounter('forest').fit(*scenes(range(6)))
