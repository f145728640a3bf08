"""Four measures of how badly depth, poses and the floor map fit together.

Each is a number from 0 (they fit) to 1 (they do not), or NaN where a frame gives no evidence:

- `views`: two views of a surface agree, so neither sees through what the other shows.
- `floor`: the floor is level, and at the robot's feet.
- `walls`: the walls in view lie on the map's walls, and nothing is seen through those.
- `path`: the robot drives on the map's free floor.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from mesa_vision.camera.poses import Pose
from mesa_vision.compiled import compiled
from mesa_vision.mapping.floor_map import FloorMap
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.sighting import DepthView

# Lengths are in metres.
CELLS = 32
"""Depth is sampled at about this many cells along the long side."""
DEPTH_ERROR, DEPTH_ERROR_SHARE = 0.04, 0.04
"""Two measurements of one surface may differ by this much, plus this share of the depth."""
MAP_ERROR, MAP_ERROR_SHARE = 0.3, 0.04
"""The same for a point and the floor map, to which the localiser adds its own error."""
STEEPEST_FLOOR = math.radians(7)
"""A wheelchair ramp rises at up to 5°."""
HIGHEST_BASE = 0.6
"""A robot's base frame may lie this far above the floor, as on its axle or in a legged body."""
EVIDENCE = 0.1
"""A measure needs at least this share of a view."""

_AROUND = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Surfaces:
    """A coarse copy of one depth image, in the optical frame."""

    points: Array
    """(rows, columns, 3)."""
    bounds: Array
    """(rows, columns, 2): the least and the greatest depth around each cell."""
    pinhole: Array
    planes: Array
    """(n, 3): each large plane with nothing behind it, as the w for which w · point = 1."""

    @classmethod
    def of(cls, view: DepthView) -> Surfaces:
        """Sample a view, and find its planes."""
        step = max(1, min(round(max(view.depth.shape) / CELLS), *view.depth.shape))
        depth = view.depth[step // 2 :: step, step // 2 :: step].astype(float)
        depth[~((depth > 0) & np.isfinite(depth))] = np.nan
        return cls._of_cells(depth, np.subtract(view.pinhole, [0, 0, step // 2, step // 2]) / step)

    @classmethod
    def _of_cells(cls, depth: Array, pinhole: Array) -> Surfaces:
        points = DepthView(depth, tuple(pinhole)).points()
        least = cv2.erode(np.nan_to_num(depth, nan=1e9), _AROUND)
        greatest = cv2.dilate(np.nan_to_num(depth), _AROUND)
        bounds = np.dstack([least, greatest]) + 0 * depth[..., None]
        return cls(points, bounds, pinhole, _outer_planes(points[np.isfinite(depth)], depth.size))

    def stretched(self, across: float, ahead: float) -> Surfaces:
        """With x and y multiplied by `across`, and z by `ahead`."""
        factors, zoom = np.array([across, across, ahead]), ahead / across
        pinhole = self.pinhole * (zoom, zoom, 1, 1)
        return Surfaces(self.points * factors, self.bounds * ahead, pinhole, self.planes / factors)

    def along_axis(self) -> Surfaces:
        """As they are if the depth image held the distance along each ray."""
        depth = self.points[..., 2] ** 2 / np.linalg.norm(self.points, axis=2)
        return self._of_cells(depth, self.pinhole)

    def on_plane(self, plane: Array) -> Array:
        """Which cells lie on a plane."""
        return np.asarray(np.abs(self.points @ plane - 1) < DEPTH_ERROR_SHARE)


def _outer_planes(points: Array, cells: int) -> Array:
    """RANSAC, for the planes that bound a view as the floor, walls and ceiling do."""
    if len(points) < 2 * EVIDENCE * cells or len(points) < 30:
        return np.empty((0, 3))
    # Points that are near each other in the image are likely to share a plane.
    rng = np.random.default_rng(0)
    picks = rng.integers(len(points), size=(96, 1)) + rng.integers(-100, 100, (96, 3))
    a, b, c = points[picks % len(points)].transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    offsets = (normals * a).sum(axis=1)
    candidates = normals[np.abs(offsets) > 1e-9] / offsets[np.abs(offsets) > 1e-9, None]
    inliers = np.abs(candidates @ points.T - 1) < DEPTH_ERROR_SHARE / 2
    planes = []
    while inliers.any() and (best := inliers[inliers.sum(axis=1).argmax()]).sum() > 0.06 * cells:
        for _ in range(2):
            plane = np.linalg.lstsq(points[best], np.ones(best.sum()), rcond=None)[0]
            beyond = points @ plane - 1
            best = np.abs(beyond) < DEPTH_ERROR_SHARE
        if best.mean() > EVIDENCE and np.mean(beyond > 0.12) < 0.05:
            planes.append(plane)
        inliers[inliers.sum(axis=1).argmax()] = False
        inliers &= ~best
    return np.reshape(planes, (-1, 3))


@dataclass(frozen=True)
class Keyframe:
    """A frame that is checked. `time` is in seconds."""

    time: float
    pose: Pose
    surfaces: Surfaces | None
    level: bool = False
    """Whether the poses are those of a robot on a floor, with the world's z pointing up."""

    @cached_property
    def ground(self) -> Array | None:
        """The plane in view that may be the floor: the most level, if it is within 45°."""
        planes = self.surfaces.planes if self.surfaces and self.level else np.empty((0, 3))
        upward = -planes @ self.pose.matrix[2, :3] / np.linalg.norm(planes, axis=1)
        return planes[upward.argmax()] if (upward > 0.7).any() else None

    @cached_property
    def height(self) -> float | None:
        """The camera's height above the robot's feet, if the poses tell it."""
        mount, in_world = self.pose.mount, float(self.pose.matrix[2, 3])
        if (
            mount is not None
            and self.pose.matrix[2, :3] @ mount[2, :3] > 0.99
            and mount[2, 3] > 0.1
        ):
            return float(mount[2, 3])
        # Visual odometry starts at the camera, and then 0 is not the floor.
        return in_world if self.level and 0.4 < in_world < 2.2 else None

    @cached_property
    def telling_points(self) -> Array:
        """(n, 3) points from near to far, less the floor, which looks the same from everywhere."""
        assert self.surfaces
        kept = np.isfinite(self.surfaces.points[..., 2])
        if self.ground is not None:
            kept &= ~self.surfaces.on_plane(self.ground)
        points = self.surfaces.points[kept]
        return np.ascontiguousarray(points[np.argsort(points[:, 2])])

    @property
    def position(self) -> Array:
        """The camera's x and y."""
        return self.pose.matrix[:2, 3]


def motion_between(start: Array, end: Array) -> tuple[float, float]:
    """The metres and radians from one 4×4 pose to another."""
    cosine = (np.vdot(start[:3, :3], end[:3, :3]) - 1) / 2
    return math.dist(start[:3, 3], end[:3, 3]), math.acos(min(max(cosine, -1), 1))


def views_misfit(one: Keyframe, other: Keyframe) -> float:
    """The share of what one view shows that the other sees through, by the best-fitting motion."""
    shares = [share_seen_through(one, other, np.linalg.inv(one.pose.matrix) @ other.pose.matrix)]
    if one.pose.odometry is not None and other.pose.odometry is not None:
        step = np.linalg.inv(one.pose.odometry) @ other.pose.odometry
        shares.append(share_seen_through(one, other, step))
    return float(np.fmin.reduce(shares))


def share_seen_through(one: Keyframe, other: Keyframe, step: Array) -> float:
    """The same for a given `step`, the other camera's pose in the first one's frame."""
    shares = [math.nan]
    for viewer, shown, motion in (one, other, step), (other, one, np.linalg.inv(step)):
        if not (viewer.surfaces and shown.surfaces):
            break
        bounds, pinhole = viewer.surfaces.bounds, viewer.surfaces.pinhole
        far = shown.telling_points[len(shown.telling_points) // 2 :]
        # People who move are mostly in front, so only the farther half can show a sure misfit.
        for points, most in (shown.telling_points, 0.5), (far, 1):
            alike, through = _compare(points, motion, bounds, pinhole)
            if alike + through > EVIDENCE / 2 * bounds[..., 0].size:
                shares.append(min(through / (alike + through), most))
    return float(np.fmax.reduce(shares))


@compiled()
def _compare(points: Array, motion: Array, bounds: Array, pinhole: Array) -> tuple[int, int]:
    """How many points lie on a view's surfaces, and how many in the empty space before them."""
    alike = through = 0
    for index in range(len(points)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        right = motion[0, 0] * x + motion[0, 1] * y + motion[0, 2] * z + motion[0, 3]
        down = motion[1, 0] * x + motion[1, 1] * y + motion[1, 2] * z + motion[1, 3]
        ahead = motion[2, 0] * x + motion[2, 1] * y + motion[2, 2] * z + motion[2, 3]
        column = pinhole[0] * right / ahead + pinhole[2] + 0.5
        row = pinhole[1] * down / ahead + pinhole[3] + 0.5
        if ahead > 0 and 0 <= row < bounds.shape[0] and 0 <= column < bounds.shape[1]:
            error = min(DEPTH_ERROR + DEPTH_ERROR_SHARE * ahead, 3 * DEPTH_ERROR_SHARE * ahead)
            if ahead < bounds[int(row), int(column), 0] - error:
                through += 1
            elif ahead <= bounds[int(row), int(column), 1] + error:
                alike += 1
    return alike, through


def floor_tilt(keyframe: Keyframe) -> float:
    """Radians between the floor in view and the level."""
    assert keyframe.ground is not None
    upward = -keyframe.ground @ keyframe.pose.matrix[2, :3] / np.linalg.norm(keyframe.ground)
    return math.acos(min(float(upward), 1))


def floor_rise(keyframe: Keyframe) -> float:
    """Metres by which the floor in view lies above the robot's feet, or 0 if that is unknown."""
    assert keyframe.ground is not None
    if not keyframe.height:
        return 0.0
    # The base of a robot with legs stands high above the floor, which then is the world's 0.
    heights = keyframe.height, float(keyframe.pose.matrix[2, 3])
    return min((height - 1 / math.hypot(*keyframe.ground) for height in heights), key=abs)


def floor_misfit(keyframe: Keyframe) -> float:
    """1 beyond the tolerance. Within it, a small number that is least for the best fit."""
    if keyframe.ground is None:
        return math.nan
    tilt, rise, height = floor_tilt(keyframe), floor_rise(keyframe), keyframe.height or 1.0
    if tilt > STEEPEST_FLOOR or not -HIGHEST_BASE < rise < 0.05 + 0.15 * height:
        return 1.0
    return min(tilt + 0.5 * abs(rise) / height, 0.25)


def is_furniture(keyframe: Keyframe, earlier: Sequence[Keyframe]) -> bool:
    """Whether a level plane above the feet may be a table: the robot has not driven over it."""
    if keyframe.ground is None or floor_rise(keyframe) < 0 or floor_tilt(keyframe) > STEEPEST_FLOOR:
        return False
    mount = keyframe.pose.mount
    base = (
        keyframe.position if mount is None else (keyframe.pose.matrix @ np.linalg.inv(mount))[:2, 3]
    )
    for each in earlier:
        moved = math.dist(each.position, keyframe.position) > 0.1
        if moved and each.surfaces and each.ground is not None and floor_misfit(each) == 1:
            points = each.surfaces.points[each.surfaces.on_plane(each.ground)]
            places = points @ each.pose.matrix[:2, :3].T + each.position
            if (np.linalg.norm(places - base, axis=1) < 0.1).any():
                return False
    return True


@dataclass(frozen=True)
class MapDistances:
    """How far each cell of a floor map is from the face of a wall, and from the free floor."""

    floor: FloorMap
    to_wall: Array
    to_free: Array

    @classmethod
    def of(cls, floor: FloorMap) -> MapDistances:
        """Measure them."""
        occupied = floor.occupied.astype(np.uint8)
        faces = occupied > cv2.erode(occupied, _AROUND)
        to_wall, to_free = (
            cv2.distanceTransform((~cells).astype(np.uint8), cv2.DIST_L2, 3) * floor.grid.resolution
            for cells in (faces, floor.free)
        )
        return cls(floor, to_wall, to_free)

    def moved(self, x: float, y: float, yaw: float) -> MapDistances:
        """With these numbers added to the map's origin."""
        grid = replace(self.floor.grid, origin=tuple(np.add(self.floor.grid.origin, (x, y, yaw))))
        return replace(self, floor=replace(self.floor, grid=grid))

    def path_misfit(self, keyframe: Keyframe) -> float:
        """1 if the camera is in a wall, in unexplored space or off the map."""
        return float(self._read(self.to_free, keyframe.position[None])[0] > MAP_ERROR)

    def walls_misfit(self, keyframe: Keyframe) -> float:
        """The share of the image's columns that pass through the map's walls.

        A column that ends before a wall counts a tenth, since furniture and people are in no map.
        """
        if not keyframe.surfaces:
            return math.nan
        offsets = keyframe.surfaces.points @ keyframe.pose.matrix[:3, :3].T
        if abs(keyframe.pose.matrix[2, 0]) > abs(keyframe.pose.matrix[2, 1]):
            offsets = offsets.transpose(1, 0, 2)  # The camera lies on its side.
        lowest = min(0.3 - (keyframe.height or 0), -0.05)
        upright = (offsets[..., 2] > lowest) & (offsets[..., 2] < 0.6)
        flat = np.where(upright[..., None], offsets[..., :2], 0)
        ranges = np.hypot(flat[..., 0], flat[..., 1])
        apart = self._read(self.to_wall, flat + keyframe.position)
        on_wall = (upright & (apart < MAP_ERROR + MAP_ERROR_SHARE * ranges)).any(axis=0)

        farthest = flat[ranges.argmax(axis=0), np.arange(flat.shape[1])]
        rays = farthest[upright.any(axis=0) & ~on_wall] * np.linspace(0.05, 1, 100)[:, None, None]
        crossed = self._read(self.to_wall, rays + keyframe.position) < 0.06
        through = crossed.any(axis=0).sum()
        if through + on_wall.sum() <= 2 * EVIDENCE * flat.shape[1]:
            return math.nan
        short = rays.shape[1] - through
        return float((through + 0.1 * short) / upright.any(axis=0).sum())

    def _read(self, distances: Array, points: Array) -> Array:
        """The distances under (..., 2) points, and infinity off the map."""
        index, inside = self.floor.grid.cells(points.reshape(-1, 2))
        found = np.full(len(inside), np.inf)
        found[inside] = distances[index]
        return found.reshape(points.shape[:-1])


@dataclass(frozen=True)
class Comparison:
    """A keyframe, with the earlier ones whose views it is compared with."""

    keyframe: Keyframe
    partners: tuple[Keyframe, ...]

    def changed(self, change: Callable[[Keyframe], Keyframe | None]) -> Comparison | None:
        """With each keyframe changed, or None if one of them cannot be."""
        changed = [each for each in map(change, (self.keyframe, *self.partners)) if each]
        if len(changed) <= len(self.partners):
            return None
        return Comparison(changed[0], tuple(changed[1:]))

    def misfit(self, measure: str, distances: MapDistances | None) -> float:
        """One of the four measures, by its name."""
        if measure == 'views':
            shares = [views_misfit(self.keyframe, partner) for partner in self.partners]
            return float(np.fmax.reduce([math.nan, *shares]))
        if measure == 'floor':
            return floor_misfit(self.keyframe)
        if distances is None:
            return math.nan
        by_name = {'walls': distances.walls_misfit, 'path': distances.path_misfit}
        return by_name[measure](self.keyframe)
