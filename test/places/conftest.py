import copy

import pytest
from rooms import TAUGHT, walk

from mesa_vision.places.training import train_places


@pytest.fixture(scope='session')
def trained():
    return train_places([walk([(name, 6) for name in TAUGHT * 2])], features='sift')


@pytest.fixture
def model(trained):
    return copy.copy(trained)
