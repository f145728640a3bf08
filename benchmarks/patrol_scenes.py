"""What the patrol's benchmarks and tests share: a small depth camera, and a patrol in memory."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.detections import Box
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.poses import Pose, mounted
from mesa_vision.data.bags.detections import register_types
from mesa_vision.data.bags.reader import typestore
from mesa_vision.demo.render import dots_in_view, projection, render
from mesa_vision.demo.robot import CAMERA_HEIGHT, planar
from mesa_vision.demo.world import PITCH
from mesa_vision.mapping.patrol import Patrol
from mesa_vision.mapping.room_map import layout_of_path, room_map
from mesa_vision.mapping.site import Site
from mesa_vision.mapping.store import Store

SIZE = 128, 96
CAMERA = Calibration.pinhole(*SIZE, 100.0)
MOUNT = 0, 0, CAMERA_HEIGHT, 0, float(PITCH), 0


def film(scene, pose, figures=()):
    """Return the RGB-D frame at (x, y, yaw) on the map, and its projection."""
    x, y, yaw = pose
    matrix = projection(CAMERA, (-y, CAMERA_HEIGHT, x), -yaw, PITCH)
    image, depth = render(scene, matrix, CAMERA, figures)
    return Frame.of(image, left_calibration=CAMERA, depth=lambda: depth, frame_id='camera'), matrix


def detect(scene, pose, figures=(), *, balls=False):
    """Return the frame with these figures in it, and a perfect detector's boxes."""
    frame, matrix = film(scene, pose, figures)
    things = [(each.label, each.centre, each.height / 3, each.height) for each in figures]
    things += [('ball', centre, 0.15, 0.15) for centre in scene.balls if balls]
    centres, boxes = np.array([thing[1] for thing in things]).reshape(-1, 3), []
    for (x, y), depth, index in zip(*dots_in_view(centres, matrix, frame.depth())):
        label, _, *sides = things[index]
        boxes.append(Box(label, x, y, *(CAMERA.focal * side / depth for side in sides), 0.9))
    return frame, boxes


def spoilt(boxes, rng, labels, size=SIZE, missed=0.2, false=0.2):
    """Return a mediocre detector's boxes: shaky, with misses and `false` false ones a frame."""
    kept = []
    for box in boxes:
        if rng.random() > missed:
            shake = rng.normal(0, 0.1, 2) * min(box.width, box.height)
            x, y = np.clip(np.add((box.x, box.y), shake), 0, np.subtract(size, 1))
            kept.append(box._replace(x=x, y=y, score=rng.uniform(0.4, 1)))
    for _ in range(rng.poisson(false)):
        place, side = rng.uniform(0, np.subtract(size, 1)), size[0] / 12
        kept.append(Box(str(rng.choice(labels)), *place, side, side, rng.uniform(0.3, 0.7)))
    return kept


@cache
def _types():
    """The types of the bags' writer, with those of the detectors that their reader knows."""
    register_types()
    typestore().register(typestore(False).fielddefs)
    return typestore().types


def detections_message(stamp_ns, boxes, package='vision_msgs'):
    """Return a Detection2DArray for a bag or, for `yolo_msgs`, a DetectionArray."""
    types = _types()

    def new(name, *fields):
        return types[name if '/' in name else f'{package}/msg/{name}'](*fields)

    header = new(
        'std_msgs/msg/Header',
        new('builtin_interfaces/msg/Time', *divmod(stamp_ns, 10**9)),
        'camera',
    )
    origin = (
        new('geometry_msgs/msg/Point', 0, 0, 0),
        new('geometry_msgs/msg/Quaternion', 0, 0, 0, 1),
    )
    nowhere, detections = new('geometry_msgs/msg/Pose', *origin), []
    for label, x, y, width, height, score in boxes:
        centre = new('Pose2D', new('Point2D', x, y), 0)
        if package == 'vision_msgs':
            pose = new('geometry_msgs/msg/PoseWithCovariance', nowhere, np.zeros(36))
            guess = new('ObjectHypothesisWithPose', new('ObjectHypothesis', label, score), pose)
            box = new('BoundingBox2D', centre, width, height)
            detections.append(new('Detection2D', header, [guess], box, ''))
        else:
            box = new('BoundingBox2D', centre, new('Vector2', width, height))
            solid = new('BoundingBox3D', nowhere, new('geometry_msgs/msg/Vector3', 0, 0, 0), '')
            unused = (
                new('Mask', 0, 0, []),
                new('KeyPoint2DArray', []),
                new('KeyPoint3DArray', [], ''),
            )
            detections.append(new('Detection', 0, label, score, '', box, solid, *unused))
    return new(
        'Detection2DArray' if package == 'vision_msgs' else 'DetectionArray', header, detections
    )


def camera_at(pose):
    return Pose(planar(*pose) @ mounted(*MOUNT), mount=mounted(*MOUNT))


def timed(frames, start=100, rate=1):
    stamps = (round((start + n / rate) * 1e9) for n in range(len(frames)))
    return [replace(frame, stamp_ns=stamp) for frame, stamp in zip(frames, stamps)]


def patrolled(*patrols, layout=None):
    """Return what a site says after these patrols, each a list of readings."""
    store = Store('map')
    for frames in patrols:
        patrol = Patrol(store)
        if layout:
            patrol.use_floor(layout)
        for frame in frames:
            patrol.add(frame)
        patrol.end_recording()
    with tempfile.TemporaryDirectory() as folder:
        return room_map(store, Site(Path(folder)), layout or layout_of_path(store))
