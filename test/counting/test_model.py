import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from counting.scenes import discs, scenes
from hypothesis import given
from hypothesis import strategies as st

from mesa_vision import DensityCounter, InputError, load
from mesa_vision.camera.frame import Frame
from mesa_vision.counting.model import DensityModel

RELEASED = Path(__file__).parents[1] / 'released'


def picture():
    """Seven discs, drawn by arithmetic alone so that no library's version changes them."""
    y, x = np.mgrid[:96, :128]
    centres = [(15, 12), (40, 30), (22, 70), (50, 83), (75, 50), (100, 20), (110, 75)]
    nearest = np.min([np.hypot(x - cx, y - cy) for cx, cy in centres], axis=0)
    share = np.clip(5.5 - nearest, 0, 1)[..., None]
    return np.rint(share * (60, 200, 250) + (1 - share) * (90, 50, 30)).astype(np.uint8)


def test_a_saved_model_is_the_same_model(tmp_path):
    mask, regions = np.tile(np.arange(128) > 20, (96, 1)), {'door': [30, 0, 90, 50]}
    counter = DensityCounter('forest', video=True, roi=mask, regions=regions, seed=3).fit(
        *scenes(range(6))
    )
    counter.save(tmp_path / 'model')
    loaded, (image, _) = load(tmp_path / 'model'), discs(77, 12)
    assert np.array_equal(loaded.density(image), counter.density(image))
    assert loaded.count(image).regions == counter.count(image).regions
    assert (loaded.seed, loaded.video, loaded.validation_) == (3, True, counter.validation_)


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return [path]
    keys = value if isinstance(value, dict) else range(len(value))
    return [path] * bool(path) + [leaf for key in keys for leaf in leaves(value[key], (*path, key))]


@given(st.data(), st.sampled_from([None, -1, 0, 3, 1e-9, 1e300, 'x', [], {}, True, [1, 2]]))
def test_a_changed_manifest_gives_a_count_or_our_error(tmp_path_factory, counter, data, value):
    path = tmp_path_factory.mktemp('changed') / 'model'
    counter.save(path.with_name('new'))
    released = [RELEASED / f'version{number}' / 'forest.model' for number in (1, 2)]
    source = data.draw(st.sampled_from([*released, path.with_name('new')]))
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, 'w') as new:
        manifest = place = json.loads(old.read('manifest.json'))
        *keys, last = data.draw(st.sampled_from(leaves(manifest)))
        for key in keys:
            place = place[key]
        place[last] = value
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == 'manifest.json' else old.read(name))
    try:
        total = DensityModel.load(path).stream().update(Frame.of(picture())).total
    except InputError:
        return
    assert total >= 0 or np.isnan(total)


def test_a_forest_that_points_outside_its_channels_is_damaged(counter, tmp_path):
    counter.save(tmp_path / 'model')
    model = DensityModel.load(tmp_path / 'model')
    model.regressor.encoder.tests[0, 0, 1] = 10**6
    model.save(tmp_path / 'model')
    with pytest.raises(InputError, match='model: damaged model: a tree tests a channel'):
        load(tmp_path / 'model')
