import io
import os
import struct
import tracemalloc
import zipfile
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest
from data.annotation_samples import cells, mat, put

from mesa_vision.data.dots.formats import read_marks
from mesa_vision.data.images import image_size, read_image
from mesa_vision.data.limits import MAX_ANNOTATION_BYTES, MAX_DOTS
from mesa_vision.data.model_file import read_manifest
from mesa_vision.data.regions import read_regions
from mesa_vision.errors import InputError


def png(side, pixels=b''):
    def chunk(content):
        return (
            struct.pack('>I', len(content) - 4) + content + struct.pack('>I', zlib.crc32(content))
        )

    header = b'IHDR' + struct.pack('>IIBBBBB', side, side, 1, 0, 0, 0, 0)
    chunks = header, b'IDAT' + zlib.compress(pixels, 1), b'IEND'
    return b'\x89PNG\r\n\x1a\n' + b''.join(map(chunk, chunks))


def jpeg(width, height):
    """A small JPEG whose header declares another size."""
    content = cv2.imencode('.jpg', np.zeros((24, 40), np.uint8))[1].tobytes()
    return content.replace(struct.pack('>BHH', 8, 24, 40), struct.pack('>BHH', 8, height, width))


def zip_bomb():
    file = io.BytesIO()
    with zipfile.ZipFile(file, 'w') as archive:
        archive.writestr('arrays/a.npy', b'')
        archive.getinfo('arrays/a.npy').file_size = 2 * 10**9
    return file.getvalue()


def mat_bomb():
    packed = zlib.compress(struct.pack('<II', 14, 2 * 10**9))
    return mat() + struct.pack('<II', 15, len(packed)) + packed


def huge_cell_array():
    return mat(frame=cells(1, 2, 3)).replace(struct.pack('<II', 1, 3), struct.pack('<II', 1, 2**30))


CASES = {
    'pixels.png': (read_image, lambda: png(50_000), 'limit of 200,000,000 pixels'),
    'pixels.jpg': (read_image, lambda: jpeg(50_000, 50_000), 'limit of 200,000,000 pixels'),
    'rows.csv': (read_marks, lambda: 'x,y\n' + '1,1\n' * (MAX_DOTS + 1), 'limit of 1,000,000'),
    'rows.txt': (read_marks, lambda: '0 0 0 0 0\n' * (MAX_DOTS + 1), 'limit of 1,000,000'),
    'values.json': (read_marks, lambda: '[' + '[1,1],' * MAX_DOTS + '1]', 'limit of 3,000,000'),
    'values.xml': (read_marks, lambda: f'<a b="{"1,1;" * MAX_DOTS}"/>', 'limit of 3,000,000'),
    'deep.json': (read_marks, lambda: '[' * 101 + ']' * 101, 'limit of 100 levels'),
    'deeper.json': (read_marks, lambda: '[' * 10**6, 'limit of 100 levels'),
    'deep.xml': (read_marks, lambda: '<a>' * 10**6, 'limit of 100 levels'),
    'deep.yaml': (read_regions, lambda: '- ' * 10**4, 'limit of 100 levels'),
    'entities.xml': (read_marks, lambda: '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', 'entities'),
    'aliases.yaml': (read_regions, lambda: 'a: &a [1, 1]\nb: [*a, *a]', 'write out'),
    'bomb.mat': (read_marks, mat_bomb, 'limit of 100 MB'),
    'cells.mat': (read_marks, huge_cell_array, 'damaged MATLAB file'),
    'bomb.model': (read_manifest, zip_bomb, 'limit of 1000 MB'),
}


@pytest.mark.parametrize('name', CASES)
def test_a_file_past_a_limit_is_refused_without_large_allocations(tmp_path, name):
    read, content, message = CASES[name]
    path = put(tmp_path, name, content())
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f'{name}: .*{message}'):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_huge_annotation_file_is_not_read(tmp_path):
    os.truncate(put(tmp_path, 'a.json', ''), MAX_ANNOTATION_BYTES + 1)
    with pytest.raises(InputError, match='limit of 100 MB'):
        read_marks(tmp_path / 'a.json')


@pytest.mark.filterwarnings('error')
def test_an_image_of_over_a_hundred_million_pixels_is_read(tmp_path):
    path = put(tmp_path, 'a.png', png(10_400, bytes(10_400 * (1 + 10_400 // 8))))
    assert image_size(path) == np.shape(read_image(path)) == (10_400, 10_400)


@pytest.mark.filterwarnings('error')
def test_the_largest_phone_photograph_passes_and_pillow_keeps_its_own_limit(tmp_path):
    usual = PIL.Image.MAX_IMAGE_PIXELS
    assert image_size(put(tmp_path, 'a.jpg', jpeg(16_320, 12_240))) == (16_320, 12_240)
    assert usual == PIL.Image.MAX_IMAGE_PIXELS
