import cv2
import numpy as np
import pytest
from data.annotation_samples import cells, mat, put

from benchmarks import measure, ucsd
from mesa_vision.errors import InputError


def test_the_splits_are_the_papers():
    sizes = {
        name: [tuple(map(len, ucsd.split(*each))) for each in splits]
        for name, splits in ucsd.SCENARIOS.items()
    }
    assert sizes == {
        'maximal': [(129, 32)],
        'downscale': [(64, 16)],
        'upscale': [(48, 12)],
        'minimal': [(8, 2)],
        'dense': [(64, 16)] * 5,
        'sparse': [(8, 2)] * 5,
    }


def test_a_split_runs_on_a_generated_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(measure, 'OUT', tmp_path / 'out')
    monkeypatch.setattr(ucsd, 'FRAMES', 60)
    monkeypatch.setitem(ucsd.SCENARIOS, 'minimal', [(range(11, 41), 3)])
    rng = np.random.default_rng(0)
    for clip in (f'vidf1_33_00{index}' for index in range(10)):
        frames = []
        for number in range(1, 7):
            dots = rng.integers(5, 43, (rng.integers(1, 10), 2))
            image = np.full((48, 48), 60, np.uint8)
            for dot in dots:
                cv2.circle(image, dot.tolist(), 2, 220, -1)
            put(tmp_path, f'video/{clip}.y/{clip}_f{number:03}.png', image)
            frames.append({'loc': np.column_stack([dots + 1.0, np.ones(len(dots))])})
        put(tmp_path, f'gt/{clip}_frame_full.mat', mat(fgt={'frame': cells(*frames)}))
    put(tmp_path, 'gt/vidf1_33_roi_mainwalkway.mat', mat(roi={'mask': np.ones((48, 48))}))
    with pytest.raises(InputError, match='missing'):
        list(ucsd.rows(tmp_path, ['minimal']))

    put(tmp_path, 'gt/vidf1_33_dmap3.mat', mat(dmap={'pmapxy': np.ones((48, 48))}))
    ((_, error, _),) = ucsd.rows(tmp_path, ['minimal'])
    assert float(error) < 1
