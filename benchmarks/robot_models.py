"""The models and frames of the speed benchmarks. Each model is trained once."""

import cv2
import numpy as np

from benchmarks import patrol_kitchen
from benchmarks.measure import DATA, OUT
from benchmarks.protocols import dotted
from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.dotted import Dotted
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.places.training import train_places

SIZE = 1360, 1024
FOCAL, BASELINE = 1400, 0.3


def _kept(name, train):
    path = OUT / 'models' / f'{name}.model'
    if not path.exists():
        train().save(path)
    return path


def tower():
    def train():
        return train_places(*([read_sequence(DATA / 'tower' / p)] for p in ('train', 'validation')))

    return _kept('tower', train)


def cells():
    return _kept('cells', lambda: train_counter([dotted('vgg_cells')[:16]]))


def mall(features='forest', stereo=False):
    """A counter of Mall frames that are enlarged to the camera's size."""

    def train():
        images = [_enlarged(image) for image in dotted('mall')[:800:50]]
        return train_counter([images], settings=Settings(features, stereo=stereo))

    return _kept(f'mall_{features}{"_stereo" * stereo}', train)


def kitchen(features):
    """A counter of the discs that are painted onto the RGB-D walk."""
    return _kept(
        f'kitchen_{features}', lambda: patrol_kitchen.train(patrol_kitchen.read_walk(), features)
    )


def kitchen_walk():
    """The frames and poses of that walk, forth and back."""
    walk = patrol_kitchen.read_walk()
    discs = patrol_kitchen.scatter(walk, 40, np.random.default_rng(0))
    views = [(patrol_kitchen.paint(*view, discs).frame, view[2]) for view in walk]
    return zip(*views, *views[::-1])


def mall_pairs():
    return [_enlarged(image).frame for image in dotted('mall')[800::20]]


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
