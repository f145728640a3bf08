import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile('seeded', derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile('seeded')


@pytest.fixture(scope='session')
def public_data():
    """The folder of public data sets."""
    default = Path(__file__).resolve().parents[2] / 'shared' / 'data'
    folder = Path(os.environ.get('MESA_VISION_DATA', default))
    if not folder.is_dir():
        pytest.skip(f'no public data in {folder}: set MESA_VISION_DATA')
    return folder
