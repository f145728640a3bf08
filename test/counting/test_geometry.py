from dataclasses import replace

import cv2
import numpy as np
import pytest
from counting.scenes import discs, drawn, error, scenes

from mesa_vision import DensityCounter, InputError
from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame

LEFT_HALF = np.tile(np.arange(128) < 63, (96, 1))


@pytest.fixture(scope='module')
def masked():
    regions = {'top': [-0.5, -0.5, 127.5, 40], 'bottom': [-0.5, 40, 127.5, 95.5]}
    return DensityCounter('forest', roi=LEFT_HALF, regions=regions).fit(*scenes(range(8)))


def test_only_the_mask_is_counted(masked):
    dots = np.array([(10, 10), (30, 60), (45, 80), (90, 20), (110, 70)])
    count = masked.count(drawn(dots, (128, 96), 9, 220, 40, np.random.default_rng(0)))
    assert masked.model_.truth(dots, (128, 96))[1] == 3
    assert count.total == pytest.approx(3, abs=0.4)
    assert count.regions == pytest.approx({'top': 1, 'bottom': 2}, abs=0.4)
    assert not count.density()[~LEFT_HALF].any()
    assert count.density().sum() == pytest.approx(count.total, abs=1e-4)


def test_the_same_view_is_rescaled_and_another_refused(masked):
    image, _ = discs(50, 20)
    small, large = masked.count(image), masked.count(np.kron(image, np.ones((3, 3), np.uint8)))
    assert large.total == pytest.approx(small.total, abs=0.01)
    assert large.regions == pytest.approx(small.regions, abs=0.01)
    with pytest.raises(InputError, match='128×96, but this image is 96×96'):
        masked.count(image[:, :96])


def test_a_calibrated_model_follows_the_focal_length():
    def seen(image, focal):
        return Frame.of(image, left_calibration=Calibration.pinhole(*image.shape[::-1], focal))

    images, dots = scenes(range(4))
    frames = [seen(image, 100) for image in images]
    counter = DensityCounter('forest').fit(frames, dots)
    zoomed = cv2.resize(images[0], None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    expected = counter.count(frames[0]).total
    assert counter.predict([seen(zoomed, 200), zoomed]) == pytest.approx(expected, abs=0.01)

    tied = DensityCounter('forest', roi=LEFT_HALF).fit(frames, dots)
    other_lens = replace(frames[0], left_calibration=Calibration.pinhole(128, 96, 160))
    with pytest.raises(InputError, match='focal length of 100 pixels at this size, not 160'):
        tied.count(other_lens)


def test_depths_are_squared_into_weights():
    depths = np.tile(np.linspace(2, 1, 96)[:, None], (1, 128))
    by_depth = DensityCounter('forest', depth_map=depths).fit(*scenes(range(4)))
    by_weight = DensityCounter('forest', perspective=depths**2).fit(*scenes(range(4)))
    weights = by_depth.model_.preparation.geometry.perspective
    assert weights == pytest.approx(by_weight.model_.preparation.geometry.perspective, rel=1e-3)
    assert weights[0, 0] / weights[-1, 0] == pytest.approx(4, rel=0.05)
    assert error(by_depth, *scenes(range(100, 108))) < 0.15


def video(seeds):
    """Moving discs among fixed ones that look just the same."""
    posts = discs(99, 12)[1]
    dots = scenes(seeds)[1]
    random = np.random.default_rng(0)
    return [drawn(np.vstack([posts, own]), (128, 96), 9, 220, 40, random) for own in dots], dots


def test_video_counts_what_moves_from_past_frames_only():
    images, dots = video(range(30))
    counter = DensityCounter('forest', video=True).fit(
        images, [d if k % 3 else None for k, d in enumerate(dots)]
    )
    images, dots = video(range(100, 110))
    assert error(counter, images, dots) < 0.1
    assert np.array_equal(counter.predict(images[:4]), counter.predict(images)[:4])

    stream = counter.model_.stream()
    first = stream.update(Frame.of(images[0])).total
    assert stream.update(Frame.of(images[0])).total != first
    stream.reset()
    assert stream.update(Frame.of(images[0])).total == first
