import contextlib
import io
import json
import zipfile

import numpy as np
import pytest
from data.damage import damaged
from hypothesis import given

from mesa_vision.data.model_file import open_model, read_manifest, write_model
from mesa_vision.errors import InputError

ARRAYS = {
    'weights': np.arange(6.0).reshape(2, 3).T,
    'trees/mask': np.array([True, False]),
    'scale': np.array(2, np.int16),
    'none': np.empty((0, 2), np.float32),
}
MANIFEST = json.dumps({'format_version': 1, 'kind': 'counter'})


@pytest.fixture
def model(tmp_path):
    path = tmp_path / 'new' / 'a.model'
    write_model(path, 'counter', {'name': 'ä', 'mae': np.float32('nan'), 'n': np.int64(3)}, ARRAYS)
    return path


def load(path, kind='counter'):
    with open_model(path, kind) as content:
        return content


def npy(descr, shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {'descr': descr, 'fortran_order': False, 'shape': shape}
    )
    return file.getvalue()


def test_round_trip(model):
    manifest, arrays = load(model)
    assert manifest == {'name': 'ä', 'mae': None, 'n': 3, 'kind': 'counter', 'format_version': 3}
    assert read_manifest(model) == manifest
    assert arrays.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        assert arrays[name].dtype == array.dtype
        assert np.array_equal(arrays[name], array)
        assert arrays[name].flags.writeable


def test_a_failed_save_keeps_the_old_model(model):
    before = model.read_bytes()
    with pytest.raises(InputError, match='manifest is over the limit'):
        write_model(model, 'counter', {'text': 'a' * 10**7}, {})
    assert model.read_bytes() == before
    assert list(model.parent.iterdir()) == [model]


def test_the_other_kind_is_named(model):
    with pytest.raises(InputError, match='a counting model, not a place model'):
        load(model, 'places')


def test_what_the_loader_trips_over_is_damage(model):
    with (
        pytest.raises(InputError, match="damaged model: 'bias' is missing"),
        open_model(model, 'counter') as (_, arrays),
    ):
        arrays['bias']


def test_a_flipped_bit_is_noticed(model):
    content = model.read_bytes().replace(np.float64(5).tobytes(), np.float64(5.5).tobytes())
    model.write_bytes(content)
    with pytest.raises(InputError, match=r'damaged model.*CRC'):
        load(model)


@pytest.mark.parametrize(
    ('entries', 'message'),
    [
        ({'manifest.json': '{"format_version": 4}'}, 'format version 4 by a newer mesa_vision'),
        ({'data.pkl': 'x'}, 'not a model file'),
        ({'manifest.json': '[' * 100_000}, 'damaged model'),
        ({'manifest.json': MANIFEST, 'arrays/a.npy': npy('|O', (1,))}, 'does not hold numbers'),
        ({'manifest.json': MANIFEST, 'arrays/a.npy': npy('<f8', (10**11,))}, 'size that it'),
    ],
)
def test_other_archives(tmp_path, entries, message):
    with zipfile.ZipFile(tmp_path / 'a.model', 'w') as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match=f'a.model: .*{message}'):
        load(tmp_path / 'a.model')


def test_any_file_gives_a_model_or_our_error(model):
    @given(damaged(model.read_bytes()))
    def check(content):
        model.write_bytes(content)
        with contextlib.suppress(InputError):
            for name, array in load(model)[1].items():
                np.testing.assert_array_equal(array, ARRAYS[name])

    check()
