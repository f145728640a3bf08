import contextlib
import io

import numpy as np
import pytest
from data.annotation_samples import mat, put
from data.damage import damaged
from hypothesis import given

from mesa_vision.data.maps import read_map, read_mask
from mesa_vision.errors import InputError

MASK = np.pad(np.ones((11, 13), bool), 5)
WHITE = MASK * np.uint8(255)
WEIGHTS = np.linspace(1, 900, MASK.size).round().reshape(MASK.shape)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


MASKS = {
    'white.png': WHITE,
    'white.jpg': WHITE,
    'ones.png': MASK.astype(np.uint8),
    'red.png': np.dstack([WHITE * 0, WHITE * 0, WHITE]),
    'layer.png': np.dstack([WHITE * 0] * 3 + [WHITE]),
    'a.npy': npy(MASK),
    'ucsd.mat': mat(roi={'mask': MASK, 'xi': np.ones((5, 1)), 'name': 'walkway'}),
    'only.mat': mat(compress=True, anything=MASK),
}
MAPS = {
    'a.png': WEIGHTS.astype(np.uint16),
    'a.tif': WEIGHTS.astype(np.float32),
    'a.npy': npy(np.asfortranarray(WEIGHTS)),
    'ucsd.mat': mat(dmap={'pmapx': WEIGHTS**0.5, 'pmapxy': WEIGHTS}),
}


@pytest.mark.parametrize('name', MASKS)
def test_masks(tmp_path, name):
    mask = read_mask(put(tmp_path, name, MASKS[name]))
    assert (mask.dtype, mask.tolist()) == (MASK.dtype, MASK.tolist())


@pytest.mark.parametrize('name', MAPS)
def test_maps(tmp_path, name):
    np.testing.assert_array_equal(read_map(put(tmp_path, name, MAPS[name])), WEIGHTS)


def test_the_mall_keeps_its_mask_and_weights_in_one_file(public_data):
    path = public_data / 'mall/perspective_roi.mat'
    weights, mask = read_map(path), read_mask(path)
    assert weights.shape == mask.shape == (480, 640)
    assert weights[[0, -1], 0] == pytest.approx([14.84, 0.77], abs=0.01)
    assert mask[[0, -1], 0].tolist() == [False, True]


@pytest.mark.parametrize(
    ('read', 'name', 'content', 'message'),
    [
        (read_mask, 'a.png', WHITE * 0, 'the mask is empty'),
        (read_map, 'a.png', MASKS['red.png'], 'a colour picture'),
        (read_map, 'a.npy', npy(-WEIGHTS), 'negative'),
        (read_map, 'a.npy', npy(np.ones(3)), 'a 2D array'),
        (read_map, 'a.npy', npy(np.array([[{}]])), 'damaged'),
        (read_map, 'a.mat', mat(a=WEIGHTS, b=WEIGHTS), 'found a, b'),
        (read_map, 'a.mat', b'MATLAB 7.3'.ljust(124) + b'\0\2IM', '-v7'),
    ],
    ids=lambda value: value if isinstance(value, str) else '',
)
def test_mistakes_are_named(tmp_path, read, name, content, message):
    with pytest.raises(InputError, match=f'{name}: .*{message}'):
        read(put(tmp_path, name, content))


@pytest.mark.filterwarnings('ignore')
@pytest.mark.parametrize(
    'name', ['a.npy', 'plain.mat', 'packed.mat'], ids=['npy', 'mat', 'compressed mat']
)
def test_any_file_gives_a_mask_or_our_error(tmp_path, name):
    mask = np.eye(2)
    content = npy(mask) if name == 'a.npy' else mat(name == 'packed.mat', roi={'mask': mask})

    @given(damaged(content))
    def check(content):
        with contextlib.suppress(InputError):
            assert read_mask(put(tmp_path, name, content)).ndim == 2

    check()


def test_a_mask_that_numbers_its_regions_keeps_them_all(tmp_path):
    numbered = np.arange(20, dtype=np.uint8).repeat(4).reshape(8, 10)
    np.save(tmp_path / 'a.npy', numbered)
    np.testing.assert_array_equal(read_mask(tmp_path / 'a.npy'), numbered > 0)
