import pickle
from dataclasses import replace

import numpy as np
import pytest
from hall import BALLS, FLOOR, ROUTE, counts, lap, layout, look, mapped, observe, sure_of, timed

from mesa_vision.camera.mounting import arranged
from mesa_vision.camera.options import FrameOptions
from mesa_vision.camera.poses import Pose
from mesa_vision.demo.floor import on_map
from mesa_vision.demo.render import Scene
from mesa_vision.demo.robot import planar
from mesa_vision.mapping import trace
from mesa_vision.mapping.findings import Findings
from mesa_vision.mapping.patrol import Patrol
from mesa_vision.mapping.sighting import sight

TRUE = pytest.approx(BALLS, rel=0.1, abs=1)
SPACES = np.array([FLOOR.space_at(pose[:2]) for pose in ROUTE])
IN_OFFICE = np.flatnonzero(SPACES == 1)


@pytest.mark.parametrize('floor', [True, False])
def test_each_object_counts_once_in_its_room(floor):
    found = mapped(lap(), floor=floor)
    assert counts(found) == TRUE
    assert found.count == pytest.approx(sum(BALLS.values()), rel=0.05)
    assert sum(frame.sighting.count for frame in lap()) > 4 * found.count
    names = {room.number: room.name for room in found.rooms}
    order = ['Corridor 1', 'Office 1', 'Corridor 1', 'Kitchen 1', 'Corridor 1']
    assert [names[number] for _, number in found.visits] == order
    for room in found.rooms:
        assert room.tally.low < BALLS[room.category] < room.tally.high
        assert FLOOR.spaces[FLOOR.space_at(np.array(room.goal[:2]))].category == room.category
        assert room.tally.seen > 0.7 if floor else room.tally.seen is None


@pytest.mark.parametrize('twice', [lambda: 2 * lap(), lambda: timed(2 * lap())])
def test_a_second_lap_changes_nothing_whether_or_not_the_clock_restarts(twice):
    assert counts(mapped(twice())) == pytest.approx(counts(mapped(lap())), abs=0.3)


def test_a_room_reports_its_latest_visit():
    balls = FLOOR.scene.balls
    emptied = Scene(FLOOR.scene.faces, balls[[FLOOR.space_at(at) != 1 for at in on_map(balls)]])
    found = mapped(timed(lap() + observe(ROUTE[: IN_OFFICE[-1] + 3], emptied)))
    assert counts(found) == pytest.approx(BALLS | {'Office': 0}, abs=1)
    office = [visit.tally.count for visit, _ in found.visits if visit.category == 'Office']
    assert office == pytest.approx([BALLS['Office'], 0], abs=1)


def test_a_glance_a_day_later_is_not_filled_in_from_yesterday():
    def office(start):
        again = timed([lap()[IN_OFFICE[-1] - 1]], start)
        return mapped(lap() + again).find('Office').tally

    assert office(start=200).count == pytest.approx(BALLS['Office'], abs=1)
    assert office(start=86_400).seen < 0.2
    assert office(start=86_400).count < 1


def test_objects_that_move_count_as_the_mean_number_present():
    rng, pose = np.random.default_rng(0), (0.9, 0.0, 0.0)
    spots = (rng.uniform((-0.8, 0.075, 3.5), (0.8, 0.075, 7), (5, 3)) for _ in range(12))
    frames = [observe([pose], Scene(FLOOR.scene.faces, balls))[0] for balls in spots]
    assert mapped(timed(frames)).count == pytest.approx(5, abs=0.5)


@pytest.mark.parametrize('with_odometry', [True, False])
def test_a_jump_of_the_localiser_does_not_double_the_count(with_odometry):
    """It starts 6 m wrong, so that what was counted before the jump lies out of view after it."""
    poses = [(2.9, 2.0 + 0.05 * step, np.pi / 2) for step in range(12)]
    frames = [replace(f, stamp_ns=f.stamp_ns // 5) for f in observe(poses)]
    jumped = [
        replace(
            f,
            pose=Pose(
                planar(6 * (n < 6), 0, 0) @ f.pose.matrix, f.pose.matrix if with_odometry else None
            ),
        )
        for n, f in enumerate(frames)
    ]
    steady = mapped(frames, floor=False).count
    assert steady > 2
    assert mapped(jumped, floor=False).count == pytest.approx(steady, rel=0.05)


def test_unfamiliar_frames_are_left_out():
    def doubted(frame):
        view = replace(frame.sighting.view, density=frame.sighting.view.density + 0.01)
        return replace(frame, sighting=replace(frame.sighting, familiar=False, view=view))

    frames = [doubted(f) if n % 4 == 0 else f for n, f in enumerate(lap())]
    assert counts(mapped(frames)) == pytest.approx(BALLS, abs=2)
    assert set(counts(mapped(map(doubted, lap()))).values()) == {None}


def test_a_room_that_was_not_entered_has_no_count_and_no_category():
    found = mapped(lap()[: IN_OFFICE[-1] + 3])
    kitchen = next(room for room in found.rooms if room.goal[1] < -2)
    assert (kitchen.name, kitchen.category, kitchen.tally.count) == ('Room 1', None, None)


def test_without_poses_visits_get_lower_bounds_and_there_is_no_map():
    frames = [replace(frame, pose=None) for frame in lap()]
    fluke = frames[IN_OFFICE[8]]
    frames[IN_OFFICE[8]] = replace(fluke, sighting=replace(fluke.sighting, count=99.0))
    found = mapped(frames, floor=False)
    assert (found.layout, found.rooms, found.count) == (None, [], None)
    visits = [visit for visit, _ in found.visits]
    assert [v.category for v in visits] == ['Corridor', 'Office', 'Corridor', 'Kitchen', 'Corridor']
    assert all(visit.tally.lower_bound and visit.tally.high is None for visit in visits)
    assert 0 < visits[1].tally.count <= BALLS['Office']


def test_without_depth_rooms_are_named_and_their_counts_are_lower_bounds():
    found = mapped([replace(f, sighting=replace(f.sighting, view=None)) for f in lap()])
    for room in found.rooms:
        assert room.tally.lower_bound
        assert 0 < room.tally.count <= BALLS[room.category]


def test_runs_of_wrong_labels_make_no_rooms_of_their_own():
    """At five frames a second, down 10 m of corridor and 5 m into an office."""
    frames = []
    for step in range(300):
        right = 'Corridor' if step < 200 else 'Office'
        pose = Pose(planar(step * 0.05, 0, 0))
        said = sure_of('Kitchen' if 20 <= step % 50 < 30 else right)
        frames.append(
            replace(
                lap()[0], stamp_ns=step * 2 * 10**8, pose=pose, probabilities=said, sighting=None
            )
        )
    found = mapped(frames, floor=False)
    assert [room.name for room in found.rooms] == ['Corridor 1', 'Office 1']
    assert found.layout.rooms_at(np.array([(9.5, 0), (10.5, 0)])).tolist() == [1, 2]
    assert len(found.visits) == 2


def test_standing_in_a_doorway_is_not_many_visits():
    x, _, z = FLOOR.spaces[1].entrance
    poses = [(z, -x - 0.075 + 0.15 * (-1) ** n, 0.0) for n in range(8)]
    assert len(mapped(observe(poses)).visits) == 1


def test_memory_does_not_grow_with_laps(monkeypatch):
    monkeypatch.setattr(trace, 'MOST_ROWS', 50)
    patrol, sizes = Patrol(Findings(layout())), []
    for number in range(4):
        for frame in timed(lap(), start=number * len(lap())):
            patrol.add(frame)
        sizes.append(len(pickle.dumps(patrol)))
    assert sizes[-1] < 1.02 * sizes[0]


def test_a_turned_camera_gives_the_same_view():
    frame, _, count = look(ROUTE[0])
    turned = replace(count, grid=np.rot90(count.grid, -1).copy(), size=count.size[::-1])
    upright, again = sight(frame, count), sight(arranged(frame, FrameOptions(rotate=90)), turned)
    np.testing.assert_allclose(again.view.density, upright.view.density, atol=1e-5)
    np.testing.assert_allclose(again.view.points(), upright.view.points(), rtol=1e-4, atol=1e-4)


def test_what_lies_outside_the_counters_mask_is_not_seen():
    frame, _, count = look(ROUTE[0])
    mask = np.indices(count.grid.shape)[1] < 64
    assert (np.isfinite(sight(frame, replace(count, mask=mask)).view.depth) == mask).all()


def test_a_visit_that_ended_while_the_localiser_was_wrong_is_put_back():
    wrong = range(IN_OFFICE[-1] - 2, IN_OFFICE[-1] + 5)
    frames = [
        replace(f, pose=Pose(planar(0.6 * (n in wrong), 0, 0) @ f.pose.matrix, f.pose.matrix))
        for n, f in enumerate(lap())
    ]

    def centre(found):
        objects = found.shown.objects[found.shown.object_points[:, 1] > 2]
        return np.average(objects['point'], axis=0, weights=objects['count'])

    assert centre(mapped(frames)) == pytest.approx(centre(mapped(lap())), abs=0.1)
