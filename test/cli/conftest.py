import csv
import io
from types import SimpleNamespace

import pytest
from blobs import write_blobs

from mesa_vision.cli.main import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `mesa-vision` in this process, in the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def run(*argv, status=0):
        try:
            returned = main([str(word) for word in argv])
        except SystemExit as exit:
            returned = exit.code
        out, err = capsys.readouterr()
        assert returned == status, err
        return SimpleNamespace(out=out, err=err, rows=list(csv.DictReader(io.StringIO(out))))

    return run


@pytest.fixture(scope='session')
def dotted(tmp_path_factory):
    """Three images that no model has seen, with 4, 9 and 14 objects. Read only."""
    return write_blobs(tmp_path_factory.mktemp('dotted'), [4, 9, 14], seed=1)


@pytest.fixture(scope='session')
def training(tmp_path_factory):
    return write_blobs(tmp_path_factory.mktemp('training'), [3, 15, 8, 12, 0, 10], seed=0)


@pytest.fixture(scope='session')
def counter(training, tmp_path_factory):
    path = tmp_path_factory.mktemp('counter') / 'blobs.model'
    assert main(['count', 'train', str(training), '--features=forest', '-o', str(path)]) == 0
    return path


@pytest.fixture(scope='session')
def video_counter(training, tmp_path_factory):
    path = tmp_path_factory.mktemp('counter') / 'video.model'
    assert (
        main(['count', 'train', str(training), '--video', '--features=forest', '-o', str(path)])
        == 0
    )
    return path
