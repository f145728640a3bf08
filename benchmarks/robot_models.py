"""The models and frames of the topic benchmarks. Each is trained once; counters are forests."""

from functools import cache

import cv2
import numpy as np

from benchmarks.measure import DATA, OUT
from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.dotted import Dotted, read_dotted
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.places.training import train_places

SIZE = 1360, 1024
FOCAL, BASELINE = 1400, 0.3


def _kept(name, train):
    path = OUT / 'topics' / f'{name}.model'
    if not path.exists():
        train().save(path)
    return path


def tower():
    train, validation = ([read_sequence(DATA / 'tower' / part)] for part in ('train', 'validation'))
    return _kept('tower', lambda: train_places(train, validation))


def cells():
    return _kept('cells', lambda: train_counter([read_dotted(DATA / 'vgg_cells')[:16]]))


def mall(stereo=False):
    def train():
        images = [_enlarged(image) for image in _mall()[:800:50]]
        return train_counter([images], settings=Settings('forest', stereo=stereo))

    return _kept('mall_stereo' if stereo else 'mall', train)


def mall_pairs():
    return [_enlarged(image).frame for image in _mall()[800::20]]


@cache
def _mall():
    return read_dotted(DATA / 'mall')


def _enlarged(image):
    """Mall has one camera, so the right view is the left one, shifted as a floor would be."""
    small = image.frame.left()
    left = cv2.resize(small, SIZE, interpolation=cv2.INTER_CUBIC)
    shear = np.array([[1, -0.06, -20], [0, 1, 0]])
    frame = Frame.of(
        left,
        cv2.warpAffine(left, shear, SIZE, borderMode=cv2.BORDER_REPLICATE),
        left_calibration=Calibration.pinhole(*SIZE, FOCAL),
        right_calibration=Calibration.pinhole(*SIZE, FOCAL, BASELINE),
    )
    return Dotted(frame, (image.dots + 0.5) * np.divide(SIZE, small.shape[1::-1]) - 0.5)
