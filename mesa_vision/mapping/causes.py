"""Names the cause of a misfit: the mistake whose undoing makes the inputs fit together again."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from mesa_vision.camera.poses import OPTICAL, Pose
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.misfits import Comparison, Keyframe, MapDistances, floor_rise

MAP_MEASURES = ('path', 'walls')
MEASURES = ('floor', 'views', *MAP_MEASURES)
LONGEST_DELAY = 3.0
"""Seconds. Clock offsets up to this are searched for. Larger ones show in the stamps."""

Trajectory = Sequence[tuple[float, Pose]]
"""The recent poses, each after its time in seconds."""

UNEXPLAINED = {
    'floor': (
        "The floor that the camera sees is not level, or not at the robot's feet. Check the "
        "camera's height and tilt in TF or --mount, its calibration, and --depth-unit."
    ),
    'views': (
        'What the camera sees does not move as its poses say. Check that the camera and the '
        'poses share one clock, that neither is frozen or mirrored, that only one node '
        "publishes each transform, and that the camera's mount and calibration are right."
    ),
    'jumps': (
        "The robot's pose keeps jumping. Check that only one node publishes each transform, as "
        'AMCL and a SLAM node both publish map to odom, and that the localiser is not lost.'
    ),
    'path': (
        "The robot's path does not fit the floor map: it leaves the free floor. Check that this "
        'is the map that the robot drove by, with its resolution and origin, and that the '
        'localiser was not lost.'
    ),
    'walls': (
        "The robot's path does not fit the floor map: the camera sees through the map's walls. "
        'Check that this is the map that the robot drove by, with its resolution and origin, and '
        'that the localiser was not lost.'
    ),
}
"""What is said of each measure's misfit if no single mistake explains it."""


@dataclass(frozen=True, eq=False)
class Cause:
    """A mistake, with what to tell the user and the means to undo it."""

    kind: str
    text: str
    undo: Callable[[Keyframe], Keyframe | None] = field(default=lambda keyframe: keyframe)
    map_motion: tuple[float, float, float] | None = None
    """What undoing it adds to the origin of the floor map."""

    def misfits(
        self,
        evidence: Comparison,
        distances: MapDistances | None,
        measures: Sequence[str] = MEASURES,
    ) -> list[float]:
        """The measures once the mistake is undone, or infinities where it cannot be."""
        undone = evidence.changed(self.undo)
        if distances and self.map_motion:
            distances = distances.moved(*self.map_motion)
        return [undone.misfit(name, distances) if undone else math.inf for name in measures]


class Symptoms(NamedTuple):
    """The recent evidence, with its (n, 4) misfits and what is needed to measure them anew."""

    evidence: Sequence[Comparison]
    misfits: Array
    distances: MapDistances | None
    trajectory: Trajectory

    def remainder(self, cause: Cause, measures: Sequence[str] = MEASURES) -> float:
        """The share of the misfit that undoing a mistake leaves. What it spoils counts tenfold."""
        before = self.misfits[:, [MEASURES.index(name) for name in measures]]
        after = np.array([cause.misfits(each, self.distances, measures) for each in self.evidence])
        judged = np.isfinite(before) & ~np.isinf(after)
        if 2 * judged.sum() < np.isfinite(before).sum() or before[judged].sum() < 1:
            return math.inf
        # A change that takes the evidence away explains nothing, and none may lose the floor.
        after = np.where(np.isnan(after), np.fmax(before, [m == 'floor' for m in measures]), after)
        was, left = (np.where(judged, each, 0).sum(axis=0) for each in (before, after))
        return float((left + 9 * np.maximum(left - was - 0.3, 0)).sum() / was.sum())

    def explanation(self, measure: str) -> Cause | None:
        """The mistake that explains most of the misfit, if there is one.

        All are tried on `measure`, which raised the suspicion, and the best of them on all four.
        """
        keyframes = [each.keyframe for each in self.evidence]
        candidates = [*_camera_mistakes(keyframes, self.trajectory)]
        if self.distances and measure in MAP_MEASURES:
            candidates = [*_map_mistakes(self.distances), *candidates]
        if self.clocks_apart:  # A small offset could then fit only by chance.
            candidates = [cause for cause in candidates if cause.kind != 'clock']
        shortlist = sorted(candidates, key=partial(self.remainder, measures=[measure]))[:8]
        remainders = {cause: self.remainder(cause) for cause in shortlist}
        # Of mistakes that fit about equally well, the more common one is listed first.
        enough = min(min(remainders.values()) + 0.03, 1 / 3)
        return next((each for each in candidates if remainders.get(each, 1) <= enough), None)

    @property
    def clocks_apart(self) -> bool:
        """Whether the stamps of images and poses differ by more than any delay on their way."""
        return abs(self.evidence[-1].keyframe.pose.lead) > LONGEST_DELAY

    def unexplained(self, measure: str) -> Cause:
        """What to say if no mistake explains a misfit."""
        if self.clocks_apart and measure in ('views', *MAP_MEASURES):
            return Cause('clock', _clock_text(-self.evidence[-1].keyframe.pose.lead))
        return Cause('map' if measure in MAP_MEASURES else measure, UNEXPLAINED[measure])


def _map_mistakes(distances: MapDistances) -> Iterator[Cause]:
    if yaw := distances.floor.grid.origin[2]:
        yield Cause(
            'map yaw',
            f"The robot's path does not fit the floor map, whose origin has a yaw of {yaw:.3g}. "
            'It fits without that yaw, which AMCL ignores: set the third number of `origin` to 0.',
            map_motion=(0, 0, -yaw),
        )
    for x, y in product((0, -0.5, 0.5, -1, 1, -1.5, 1.5), repeat=2):
        yield Cause(
            'map',
            f"The robot's path does not fit the floor map: the walls in view lie about "
            f"{math.hypot(x, y):.1f} m from the map's. Check that the localiser was not lost, and "
            'that this is the map that the robot drove by, with its origin.',
            map_motion=(x, y, 0),
        )


def _camera_mistakes(keyframes: Sequence[Keyframe], trajectory: Trajectory) -> Iterator[Cause]:
    for factor in 0.25, 0.2, 0.1, 10, 0.5, 2, 4, 5, 100, 1000, 0.4, 0.63, 0.8, 1.25, 1.6, 2.5:
        size = f'{1 / factor:.2g} times too large' if factor < 1 else f'{factor:g} times too small'
        yield Cause(
            'depth unit',
            f'The depths are about {size} for the poses. For 16-bit depth that was read as '
            f'millimetres, give --depth-unit {factor / 1000:g}. For a stereo pair, check the '
            'baseline in its calibration.',
            partial(_stretched, factor, factor),
        )
    for delay in np.r_[0.3, 0.5, 0.75, 1:2.1:0.25, 2.5, LONGEST_DELAY].tolist():
        for seconds in -delay, delay:
            yield Cause('clock', _clock_text(seconds), partial(_delayed, trajectory, seconds))
    yield from _wrong_mounts(keyframes)
    for factor in 0.5, 0.67, 1.5, 2:
        yield Cause(
            'odometry',
            f'The robot drives about {factor:g} times as far as its odometry says. '
            'Check the radius of its wheels.',
            partial(_strided, factor),
        )
    yield Cause(
        'calibration',
        'The depth images hold the distance along each ray. They must hold the depth along the '
        'optical axis (REP 118): convert them.',
        lambda each: replace(each, surfaces=each.surfaces and each.surfaces.along_axis()),
    )
    for factor in 0.5, 0.67, 0.75, 1.33, 1.5, 2:
        yield Cause(
            'calibration',
            f"The camera's focal length is about {factor:g} times that in its calibration. "
            'Calibrate it at the resolution at which it runs.',
            partial(_stretched, 1 / factor, 1),
        )


def _wrong_mounts(keyframes: Sequence[Keyframe]) -> Iterator[Cause]:
    """The ways in which the camera may sit or point elsewhere than its transform says."""
    pose = keyframes[-1].pose
    up = pose.matrix[2, :3] if keyframes[-1].level else np.array([0.0, -1, 0])

    def turned(what: str, rotation_vector: Array, shift: Array | float = 0.0) -> Cause:
        turn = np.eye(4)
        turn[:3, :3] = cv2.Rodrigues(np.asarray(rotation_vector, float))[0]
        turn[:3, 3] = shift
        remedy = "Correct the camera's transform in TF, or give --mount"
        if pose.mount is not None:
            body = pose.mount @ turn @ OPTICAL.T
            roll, yaw = math.atan2(body[2, 1], body[2, 2]), math.atan2(body[1, 0], body[0, 0])
            pitch = math.atan2(-body[2, 0], math.hypot(body[0, 0], body[1, 0]))
            numbers = [*body[:3, 3], roll, pitch, yaw]
            remedy += ''.join(f' {round(number, 2) + 0:g}' for number in numbers)
        return Cause('mount', f'{what} {remedy}.', partial(_turned, turn))

    yield turned(
        "The images name the camera's body frame, and not its optical frame (z forward, x right).",
        cv2.Rodrigues(OPTICAL[:3, :3])[0].ravel(),
    )
    if floors := [k.ground / np.linalg.norm(k.ground) for k in keyframes if k.ground is not None]:
        axis = np.cross(-np.median(floors, axis=0), up)
        if (sine := min(float(np.linalg.norm(axis)), 1)) > 0.05:
            degrees = math.degrees(math.asin(sine))
            text = f"The floor slopes by {degrees:.0f}°, so the camera's tilt is wrong."
            yield turned(text, axis * math.asin(sine) / sine)
        rise = float(np.median([floor_rise(k) for k in keyframes if k.ground is not None]))
        side = 'lower' if rise > 0 else 'higher'
        yield turned(
            f'The camera is {abs(rise):.1f} m {side} than its pose says.', 0 * up, -rise * up
        )
    right = np.array([1.0, 0, 0])
    for axis, metres in product((np.cross(up, right), right), (0.3, -0.3, 0.6, -0.6)):
        text = f"The camera's place on the robot is wrong by about {abs(metres)} m."
        yield turned(text, 0 * up, metres * axis)
    for name, axis, angles in (
        ('heading', up, (10, 20, 30, 45, 90, 180)),
        ('roll', np.array([0, 0, 1]), (90, 180)),
        ('tilt', right, (15, 30, 45, 60)),
    ):
        for degrees in angles:
            text = f"The camera's {name} on the robot is wrong by about {degrees}°."
            for sign in (1,) if degrees == 180 else (1, -1):
                yield turned(text, axis * math.radians(sign * degrees))


def _clock_text(seconds: float) -> str:
    side = 'behind' if seconds > 0 else 'ahead of'
    return (
        f"The camera's clock is about {abs(seconds):.1f} s {side} "
        f'that of the poses. Synchronise the clocks, or give --clock-offset {round(seconds, 2)}.'
    )


def _stretched(across: float, ahead: float, keyframe: Keyframe) -> Keyframe:
    surfaces = keyframe.surfaces and keyframe.surfaces.stretched(across, ahead)
    return replace(keyframe, surfaces=surfaces)


def _strided(factor: float, keyframe: Keyframe) -> Keyframe:
    matrix = keyframe.pose.matrix.copy()
    matrix[:2, 3] *= factor
    return replace(keyframe, pose=Pose(matrix, None, keyframe.pose.mount))


def _turned(turn: Array, keyframe: Keyframe) -> Keyframe:
    pose = keyframe.pose
    odometry, mount = (None if m is None else m @ turn for m in (pose.odometry, pose.mount))
    return replace(keyframe, pose=Pose(pose.matrix @ turn, odometry, mount))


def _delayed(trajectory: Trajectory, seconds: float, keyframe: Keyframe) -> Keyframe | None:
    """The keyframe with the pose of so many seconds later, if that is known."""
    time = keyframe.time + seconds
    index = bisect_left(trajectory, time, key=lambda sample: sample[0])
    if not 0 < index < len(trajectory):
        return None
    (start, one), (end, other) = trajectory[index - 1], trajectory[index]

    def between(first: Array, second: Array) -> Array:
        share, step = (time - start) / (end - start), np.linalg.inv(first) @ second
        step[:3, :3] = cv2.Rodrigues(share * cv2.Rodrigues(step[:3, :3])[0])[0]
        step[:3, 3] *= share
        return np.asarray(first @ step)

    known = one.odometry is not None and other.odometry is not None
    odometry = between(one.odometry, other.odometry) if known else None  # type: ignore[arg-type]
    return replace(keyframe, pose=Pose(between(one.matrix, other.matrix), odometry, one.mount))
