import shutil

import pytest

from benchmarks.browser import start_chromium, start_firefox


def driven(start, *programs):
    pytest.importorskip('selenium')
    if not all(map(shutil.which, programs)):
        pytest.skip(f'needs {" and ".join(programs)}')
    with start() as driver:
        yield driver


@pytest.fixture(scope='session')
def chromium():
    yield from driven(start_chromium, 'chromium', 'chromedriver')


@pytest.fixture(scope='session')
def firefox():
    yield from driven(start_firefox, 'firefox-esr', 'geckodriver')


@pytest.fixture(params=['chromium', 'firefox'])
def browser(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def private_state(request, monkeypatch, tmp_path_factory):
    """The servers keep their addresses out of the user's home, and no page outlives its test."""
    monkeypatch.setenv('XDG_STATE_HOME', str(tmp_path_factory.mktemp('state')))
    names = {'browser', 'chromium'}.intersection(request.fixturenames)
    drivers = [request.getfixturevalue(name) for name in names]
    yield
    for driver in drivers:
        driver.get('about:blank')
