import errno
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from mesa_vision.data.atomic import atomic_write, draft_folder
from mesa_vision.data.dots.native import write_dots
from mesa_vision.data.model_file import read_manifest, write_model
from mesa_vision.data.outputs import (
    adopt_outputs,
    check_outputs,
    record_outputs,
    write_array,
    write_json,
)
from mesa_vision.data.provenance import allow_overwriting
from mesa_vision.data.tables import write_table
from mesa_vision.errors import InputError

COUNTS, VISITS = ('image', 'stamp', 'count'), ('start', 'end', 'category')


@pytest.fixture(params=['attributes', 'no attributes'])
def folder(request, tmp_path, tmp_path_factory, monkeypatch):
    """On a file system with extended attributes, and on one such as a USB stick's."""

    def unsupported(*_):
        raise OSError(errno.ENOTSUP, 'not supported')

    monkeypatch.setenv('XDG_STATE_HOME', str(tmp_path_factory.mktemp('state')))
    if request.param == 'no attributes':
        monkeypatch.setattr(os, 'setxattr', unsupported)
        monkeypatch.setattr(os, 'getxattr', unsupported)
    return tmp_path


def test_an_earlier_output_of_the_same_kind_is_replaced(folder):
    write_table(folder / 'a.csv', COUNTS, [['a.png', '', 1]])
    check_outputs([folder / 'a.csv'])
    write_table(folder / 'a.csv', [*COUNTS, 'door'], [['a.png', '', 2, 0]])
    assert [p.read_text() for p in folder.iterdir()] == ['image,stamp,count,door\na.png,,2,0\n']


def test_an_unedited_table_gives_way_to_any_output_but_suggested_dots_do_not(folder):
    write_table(folder / 'a', COUNTS, [])
    write_table(folder / 'a', VISITS, [])
    write_json(folder / 'a', {'images': 1})
    write_dots(folder / 'a', [[1, 2]])
    with pytest.raises(InputError, match='holds suggested dots'):
        write_table(folder / 'a', COUNTS, [])


def test_a_copy_of_a_folder_is_known_and_all_its_obstacles_are_named(folder):
    files = [folder / 'copy' / name for name in ('a.csv', 'b.csv', 'c.csv', 'mine.csv')]
    for file in files[:3]:
        write_table(folder / 'site' / file.name, VISITS, [])
    (folder / 'site' / 'mine.csv').write_text('mine')
    record_outputs(folder / 'site')
    shutil.copytree(folder / 'site', folder / 'copy', copy_function=shutil.copyfile)
    check_outputs(files[:3])
    files[1].write_text('edited')
    record_outputs(folder / 'copy')
    adopt_outputs(files)
    with pytest.raises(
        InputError, match=r'^[^;]*b\.csv.* edited[^;]*; [^;]*mine\.csv[^;]*--force$'
    ):
        check_outputs(files)


def test_force_replaces_any_file_but_an_input(tmp_path):
    (file := tmp_path / 'a.csv').write_text('mine')
    allow_overwriting(True)
    with pytest.raises(InputError, match='belongs to the input'):
        check_outputs([file], inputs=[file])
    check_outputs([file])
    write_table(file, VISITS, [])
    assert file.read_text() == 'start,end,category\n'


def test_an_edited_output_is_kept(folder):
    path = folder / 'visits.csv'
    write_table(path, VISITS, [[0, 1, 'Lab A']])
    path.write_text(path.read_text().replace('Lab A', 'Lab B'))
    with pytest.raises(InputError, match='was edited'):
        check_outputs([path])
    with pytest.raises(InputError, match='was edited'):
        write_table(path, VISITS, [])
    assert 'Lab B' in path.read_text()


def test_an_edit_during_the_run_is_kept(folder):
    def rows():
        (folder / 'a.csv').write_text('mine')
        yield ['a.png', '', 1]

    with pytest.raises(InputError, match='not an earlier output'):
        write_table(folder / 'a.csv', COUNTS, rows())
    assert [path.read_text() for path in folder.iterdir()] == ['mine']


@pytest.mark.parametrize(
    'content', [b'x,y\n1,2\n', b'start,end,category\n', b'image,stamp,count\n', b'PK\3\4', b'\0mp4']
)
def test_a_users_file_is_kept_whatever_it_looks_like(folder, content):
    (folder / 'a').write_bytes(content)
    (folder / 'link').symlink_to('a')
    for name in ('a', 'link'):
        with pytest.raises(InputError, match='not an earlier output'):
            check_outputs([folder / name])


def test_an_empty_file_is_replaced_unless_it_is_an_images_dots(tmp_path):
    for name in ('out/a.csv', 'labels/a.csv', 'data/a.csv', 'data/a.png'):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    check_outputs([tmp_path / 'out/a.csv'])
    for name in ('labels/a.csv', 'data/a.csv'):
        with pytest.raises(InputError, match='not an earlier output'):
            check_outputs([tmp_path / name])


def test_a_model_replaces_only_a_model_of_its_kind(tmp_path):
    write_model(tmp_path / 'first', 'places', {'n': 1}, {})
    (tmp_path / 'copy').write_bytes((tmp_path / 'first').read_bytes())
    with pytest.raises(InputError, match='a place model'):
        check_outputs([(tmp_path / 'copy', 'counter')])
    with pytest.raises(InputError, match='a place model'):
        write_model(tmp_path / 'copy', 'counter', {}, {})
    write_model(tmp_path / 'copy', 'places', {'n': 2}, {})
    assert read_manifest(tmp_path / 'copy')['n'] == 2


def test_a_report_keeps_someones_page(tmp_path):
    (tmp_path / 'index.html').write_text('<html>')
    check_outputs(folders=[tmp_path])
    with pytest.raises(InputError, match=r'index\.html: would be overwritten'):
        check_outputs([tmp_path / 'index.html'], [tmp_path])


@pytest.mark.parametrize(
    ('files', 'folders'),
    [(['a', 'b/../a'], []), (['a'], ['a']), (['a', 'a/b'], [])],
)
def test_one_path_cannot_take_two_outputs(tmp_path, files, folders):
    with pytest.raises(InputError, match='two outputs'):
        check_outputs([tmp_path / f for f in files], [tmp_path / f for f in folders])


def test_outputs_may_share_a_folder_or_a_device(tmp_path):
    null = tmp_path / 'null'
    null.symlink_to(os.devnull)
    check_outputs([tmp_path / 'a.json', null, null], [tmp_path])
    assert list(tmp_path.iterdir()) == [null]


def test_the_drafts_of_a_killed_run_are_cleared_and_those_of_a_live_one_are_not(tmp_path):
    script = (
        'import os, pathlib, sys; from mesa_vision.data.atomic import *\n'
        'with draft_folder(p := pathlib.Path(sys.argv[1])), atomic_write(p / "a"): os._exit(9)'
    )
    subprocess.run([sys.executable, '-c', script, tmp_path], check=False)
    stale = set(tmp_path.iterdir())
    assert len(stale) == 2
    with atomic_write(tmp_path / 'b'), draft_folder(tmp_path):
        live = set(tmp_path.iterdir()) - stale
        check_outputs([tmp_path / 'a'])
        assert set(tmp_path.iterdir()) == live


def test_a_full_disk_is_named():
    with pytest.raises(InputError, match='No space left'):
        write_array('/dev/full', np.zeros((300, 300)))
