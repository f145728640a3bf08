import contextlib
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from data.annotation_samples import picture, put
from data.damage import damaged
from hypothesis import given
from PIL import Image, ImageOps

from mesa_vision.data.images import image_size, list_images, read_image, write_image
from mesa_vision.errors import InputError


@pytest.mark.parametrize('suffix', ['.jpg', '.png', '.tif', '.webp'])
@pytest.mark.parametrize('orientation', range(1, 9))
def test_images_are_turned_as_a_viewer_would(tmp_path, suffix, orientation):
    image = Image.fromarray(cv2.GaussianBlur(picture(), (0, 0), 2))
    exif = image.getexif()
    exif[274] = orientation
    path = tmp_path / f'a{suffix}'
    image.save(
        path, exif=exif, **{'.jpg': {'quality': 100}, '.webp': {'lossless': True}}.get(suffix, {})
    )
    shown = ImageOps.exif_transpose(image)
    assert image_size(path) == shown.size
    np.testing.assert_allclose(np.atleast_3d(read_image(path))[..., 0], shown, atol=2)


@pytest.mark.parametrize('name', ['zelle ä 细胞.PNG', 'a.tif'])
@pytest.mark.parametrize('shape', [(5, 6), (5, 6, 3)])
def test_sixteen_bits_are_kept_however_few_are_used(tmp_path, name, shape):
    image = np.arange(np.prod(shape), dtype=np.uint16).reshape(shape)
    write_image(tmp_path / name, image)
    result = read_image(tmp_path / name)
    assert result.dtype == np.uint16
    np.testing.assert_array_equal(result, image)


@pytest.mark.parametrize('suffix', ['.png', '.tif'])
@pytest.mark.parametrize('mode', ['RGBA', 'P', 'LA', '1'])
def test_alpha_and_palettes(tmp_path, suffix, mode):
    colours = np.random.default_rng(0).integers(0, 255, (8, 9, 3), np.uint8)
    image = Image.fromarray(colours).convert(mode)
    image.save(tmp_path / f'a{suffix}')
    shown = np.asarray(image.convert('RGB'))[..., ::-1]
    assert (np.atleast_3d(read_image(tmp_path / f'a{suffix}')) == shown).all()


@pytest.mark.filterwarnings('ignore::UserWarning')
@pytest.mark.parametrize('suffix', ['jpg', 'png', 'tif', 'bmp'])
def test_a_file_cut_short_is_an_error(tmp_path, suffix):
    path = put(tmp_path, f'a.{suffix}', picture())
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=f'a.{suffix}: damaged image'):
        read_image(path)


@pytest.mark.parametrize('suffix', ['.png', '.tif'])
def test_transparency_does_not_darken_the_colours(tmp_path, suffix):
    Image.new('RGBA', (4, 4), (10, 20, 200, 30)).save(tmp_path / f'a{suffix}')
    assert (read_image(tmp_path / f'a{suffix}') == (200, 20, 10)).all()


def test_deep_channels_in_separate_planes_are_refused_rather_than_misread(tmp_path):
    path = put(tmp_path, 'a.tif', np.ones((4, 4, 3), np.uint16))
    interleaved, planar = (struct.pack('<HHIH', 284, 3, 1, value) for value in (1, 2))
    path.write_bytes(path.read_bytes().replace(interleaved, planar))
    with pytest.raises(InputError, match='separate channels'):
        read_image(path)


def test_a_stack_is_refused_but_a_thumbnail_is_not(tmp_path):
    page = Image.fromarray(picture())
    page.save(tmp_path / 'stack.tif', save_all=True, append_images=[page])
    page.save(tmp_path / 'slide.tif', save_all=True, append_images=[page.reduce(2)])
    assert read_image(tmp_path / 'slide.tif').shape == (30, 40)
    with pytest.raises(InputError, match='a stack'):
        read_image(tmp_path / 'stack.tif')


@pytest.mark.parametrize(
    ('content', 'cause'), [(b'', 'empty'), (b'<html>', 'not a PNG'), (None, 'No such file')]
)
def test_what_is_no_image(tmp_path, content, cause):
    if content is not None:
        put(tmp_path, 'a.png', content)
    with pytest.raises(InputError, match=f'a.png: .*{cause}'):
        read_image(tmp_path / 'a.png')


def test_a_folder_is_listed_in_natural_order_without_what_is_not_a_picture(tmp_path):
    pictures = ['frame9.png', 'Frame10.JPG', 'frame11.tif', 'polka_dots.png', 'roi_1.png']
    others = ['frame9_dots.png', 'frame9_mask.png', 'mask.png', '._frame9.png', 'Thumbs.db']
    for name in pictures + others:
        put(tmp_path, name, b'')
    (tmp_path / 'folder.png').mkdir()
    assert [path.name for path in list_images(tmp_path)] == pictures


@pytest.mark.filterwarnings('ignore::UserWarning')
@pytest.mark.parametrize('suffix', ['jpg', 'png', 'tif', 'bmp', 'webp', 'pgm'])
def test_any_file_gives_an_image_or_our_error(tmp_path, suffix):
    path = put(tmp_path, f'a.{suffix}', picture()[:6, :8])

    @given(damaged(path.read_bytes()))
    def check(content):
        path.write_bytes(content)
        with contextlib.suppress(InputError):
            assert read_image(path).ndim in (2, 3)

    check()


@pytest.mark.parametrize('name', ['IMG_1.HEIC', 'renamed.jpg'])
def test_heic_is_read(tmp_path, name):
    path = put(tmp_path, name, Path(__file__).with_name('phone.heic').read_bytes())
    assert list_images(tmp_path) == [path]
    image = read_image(path)
    assert (image_size(path), image.shape, image.dtype) == ((96, 72), (72, 96, 3), np.uint8)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match=f'{name}: damaged image'):
        read_image(path)


@pytest.mark.parametrize('orientation', [1, 2, 6])
def test_avif_is_read_as_displayed(tmp_path, orientation):
    image = Image.new('RGB', (40, 30), (200, 20, 10))
    image.paste((0, 0, 0), (0, 0, 16, 16))
    exif = image.getexif()
    exif[274] = orientation
    shown = np.asarray(ImageOps.exif_transpose(image))[..., ::-1]
    image.save(tmp_path / 'a.avif', exif=exif, quality=100, subsampling='4:4:4', speed=10)
    assert image_size(tmp_path / 'a.avif') == shown.shape[1::-1]
    np.testing.assert_allclose(read_image(tmp_path / 'a.avif'), shown, atol=3)


def test_a_jpeg_with_a_hole_fails_by_name(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (240, 320, 3), np.uint8)
    path = put(tmp_path, 'a.jpg', cv2.GaussianBlur(noise, (0, 0), 1))
    content = path.read_bytes()
    path.write_bytes(content[:8000] + bytes(4096) + content[12096:])
    with pytest.raises(InputError, match=r'a\.jpg: damaged image'):
        read_image(path)


@pytest.mark.parametrize('dtype', [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ('channels', 'model', 'extra'),
    [
        (2, 'minisblack', [0]),
        (3, 'minisblack', [0, 0]),
        (4, 'rgb', [0]),
        (4, 'rgb', [2]),
        (5, 'rgb', [2, 0]),
        (6, 'minisblack', [0] * 5),
    ],
)
def test_channels_that_would_be_lost_are_refused(tmp_path, dtype, channels, model, extra):
    image = np.dstack([picture()] * channels).astype(dtype)
    tifffile.imwrite(tmp_path / 'a.tif', image, photometric=model, extrasamples=extra)
    with pytest.raises(InputError, match=r'a\.tif: .*save one channel, or three as RGB'):
        read_image(tmp_path / 'a.tif')


def test_a_cut_out_is_read_with_a_warning(tmp_path, caplog):
    alpha = np.where(picture() > 60, 255, 0).astype(np.uint8)
    assert read_image(put(tmp_path, 'a.png', np.dstack([picture()] * 3 + [alpha]))).shape[2] == 3
    assert 'a.png: the alpha channel is ignored' in caplog.text


@pytest.mark.parametrize(
    ('name', 'sizes'),
    [
        ('a.tif', [(20, 15), (40, 30)]),
        ('a.tif', [(80, 60)]),
        ('a.tif', [(30, 30)]),
        ('a.png', [(40, 30)]),
        ('a.webp', [(40, 30)]),
    ],
)
def test_pages_that_would_be_lost_are_refused(tmp_path, name, sizes):
    others = [Image.new('L', size, 200) for size in sizes]
    Image.fromarray(picture()).save(tmp_path / name, save_all=True, append_images=others)
    with pytest.raises(InputError, match=f'{name}: (a stack|an animation)'):
        read_image(tmp_path / name)
