"""The same scene gives the same count, whatever the exposure, the bit depth and the resolution."""

import cv2
import numpy as np
import pytest
from counting.scenes import discs, error, scenes

from mesa_vision import DensityCounter
from mesa_vision.data.dotted import read_dotted


def exposed(image, gain):
    return np.clip(np.rint(image * np.asarray(gain, float)), 0, 255).astype(np.uint8)


@pytest.mark.parametrize('gain', [0.4, 0.8, 1.3])
def test_exposure(counter, gain):
    images, dots = scenes(range(100, 108))
    assert error(counter, [exposed(image, gain) for image in images], dots) < 0.07


def test_a_lone_object_is_not_taken_for_a_dark_exposure(counter):
    image, _ = discs(3, 1, size=(128, 96))
    assert counter.predict([image, exposed(image, 0.5)]) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize('cast', [(1.15, 1, 0.85), (0.85, 1, 1.15)])
def test_white_balance(cast):
    options = {'ink': (60, 170, 210), 'ground': (90, 50, 30)}
    counter = DensityCounter('forest').fit(*scenes(range(6), **options))
    images, dots = scenes(range(100, 108), **options)
    assert error(counter, [exposed(image, cast) for image in images], dots) < 0.08


def test_a_wall_of_another_colour_is_not_taken_for_a_colour_cast():
    options = {'ink': (60, 170, 210), 'ground': (90, 90, 90)}
    model = DensityCounter('forest').fit(*scenes(range(6), **options)).model_
    image, _ = discs(100, 10, **options)
    image[:, :80] = 66, 60, 51
    picture = model.preparation.picture(image, 1)
    assert model.preparation.balance.cast(picture.statistics, 255) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize('trained_in', [np.uint8, np.uint16])
def test_bit_depth(trained_in):
    images, dots = scenes(range(4))
    whites = np.iinfo(trained_in).max // 255
    counter = DensityCounter('forest').fit([i.astype(trained_in) * whites for i in images], dots)
    image, _ = discs(9, 15)
    forms = [image.astype(np.uint16) << bits for bits in (0, 2, 4, 4, 6, 8)] + [image / 255]
    forms[3][0, 0], forms[-1][0, 0] = 4096, 1.02
    assert counter.predict(forms) == pytest.approx(counter.count(image).total, abs=0.3)


def test_another_resolution_gives_the_same_count_and_a_mosaic_the_sum():
    options = {'width': 16, 'size': (256, 192)}
    counter = DensityCounter('forest').fit(*scenes(range(4), **options))
    images, _ = scenes(range(100, 104), **options)
    counts = counter.predict(images)
    sizes = [
        cv2.resize(images[2], None, fx=f, fy=f, interpolation=cv2.INTER_AREA) for f in (0.5, 2, 4)
    ]
    assert counter.predict(sizes) == pytest.approx(counts[2], rel=0.08)
    mosaic = np.block([images[:2], images[2:]])
    assert counter.count(mosaic).total == pytest.approx(counts.sum(), rel=0.08)
    assert counter.count(mosaic[:96, :128]).total == pytest.approx(
        counter.density(images[0])[:96, :128].sum(), abs=1
    )


def test_training_images_may_have_any_resolution():
    def at_mixed_sizes(seeds):
        images, dots = scenes(seeds, width=16, size=(256, 192))
        factors = [(1, 3, 1.5, 5)[k % 4] for k in range(len(images))]
        resized = [cv2.resize(image, None, fx=f, fy=f) for image, f in zip(images, factors)]
        return resized, [(own + 0.5) * f - 0.5 for own, f in zip(dots, factors)]

    counter = DensityCounter('forest').fit(*at_mixed_sizes(range(6)))
    assert error(counter, *at_mixed_sizes(range(101, 109))) < 0.08


def test_cells_at_another_exposure(public_data):
    cells = read_dotted(public_data / 'vgg_cells')
    images, dots = [each.frame.left() for each in cells[:48]], [each.dots for each in cells[:48]]
    counter = DensityCounter().fit(images[:8], dots[:8])
    dim, burnt_out = ([exposed(image, gain) for image in images[8:]] for gain in (0.6, 1.25))
    assert error(counter, dim, dots[8:]) < 0.035
    # Clipping destroys part of each cell. Without the variant for it, the error is over 10%.
    assert error(counter, burnt_out, dots[8:]) < 0.07
    assert np.mean([counter.count(image).status == 'ok' for image in burnt_out]) < 0.3
