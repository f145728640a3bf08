import shutil

import pytest

from benchmarks.browser import start_chromium


@pytest.fixture(scope='package')
def chromium():
    pytest.importorskip('selenium')
    if not (shutil.which('chromium') and shutil.which('chromedriver')):
        pytest.skip('needs the packages chromium and chromium-driver')
    driver = start_chromium()
    yield driver
    driver.quit()
