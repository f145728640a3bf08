import numpy as np
from hall import FLOOR, ROUTE

from mesa_vision.camera.poses import Poses
from mesa_vision.demo.floor import on_map
from mesa_vision.demo.robot import film, transforms


def is_orange(pixels):
    blue, green, red = np.moveaxis(pixels.astype(float), -1, 0)
    return (red > 1.3 * green) & (green > 1.5 * blue)


def test_the_robot_and_the_balls_are_on_the_maps_free_floor():
    floor = FLOOR.floor_map()
    assert floor.grid.read(floor.free, ROUTE[:, :2]).all()
    assert floor.grid.read(floor.free, on_map(FLOOR.scene.balls)).all()
    rooms = [FLOOR.space_at(point) for point in on_map(FLOOR.scene.balls)]
    assert np.bincount(rooms).tolist() == [space.balls for space in FLOOR.spaces]


def test_dots_lie_on_balls_in_view_but_most_orange_is_no_ball():
    on_dots, orange, near_dots = [], 0, 0
    for shot in film(FLOOR, ROUTE[::4], np.random.default_rng(0), (240, 180)):
        pixels = is_orange(shot.frame.left())
        columns, rows = np.rint(shot.dots).astype(int).T
        on_dots += pixels[rows, columns].tolist()
        distances = np.linalg.norm(np.argwhere(pixels)[:, None] - shot.dots[:, ::-1], axis=2)
        orange, near_dots = orange + len(distances), near_dots + (distances < 12).any(axis=1).sum()
    assert np.mean(on_dots) > 0.85
    assert near_dots < orange / 4


def test_exposure_drifts():
    shots = film(FLOOR, ROUTE[[0] * 17], np.random.default_rng(0), (40, 30))
    brightness = [shot.frame.left().mean() for shot in shots]
    assert max(brightness) > 1.7 * min(brightness)


def test_the_odometry_drifts_and_the_localiser_mostly_corrects_it():
    poses, messages = Poses(), transforms(ROUTE, np.random.default_rng(0))
    poses.add_tf(next(messages)[2], static=True)
    errors = []
    for (_, stamp, message), true in zip(messages, ROUTE):
        poses.add_tf(message)
        pose = poses.pose('map', 'camera', stamp)
        errors.append([np.linalg.norm(m[:2, 3] - true[:2]) for m in (pose.matrix, pose.odometry)])
    corrected, odometry = np.transpose(errors)
    assert np.median(corrected) < 0.1 < 0.5 < corrected.max()
    assert odometry.max() > 0.5
