import os

import pytest

from mesa_vision.data.atomic import atomic_write
from mesa_vision.errors import InputError


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def interrupted():
        with atomic_write(tmp_path / 'a', 'w', overwrite=True) as file:
            file.write('new')
            raise KeyboardInterrupt

    (tmp_path / 'a').write_text('old')
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [path.read_text() for path in tmp_path.iterdir()] == ['old']


def test_links_and_permissions_are_kept(tmp_path):
    (tmp_path / 'a').touch(0o600)
    (tmp_path / 'link').symlink_to('a')
    with atomic_write(tmp_path / 'link') as file:
        file.write(b'new')
    assert (tmp_path / 'a').read_text() == 'new'
    assert (tmp_path / 'a').stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced():
    reader, writer = os.pipe()
    with open(reader, 'rb', 0) as incoming, open(writer, 'wb'):
        with atomic_write(f'/dev/fd/{writer}') as file:
            file.write(b'new')
        assert incoming.read(3) == b'new'


def test_a_folder_is_a_mistake(tmp_path):
    with pytest.raises(InputError, match='cannot be written'), atomic_write(tmp_path):
        pass
