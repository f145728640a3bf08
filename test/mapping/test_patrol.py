import pickle
from dataclasses import replace

import numpy as np
import pytest
from hall import (
    BALLS,
    CAMERA,
    FLOOR,
    ROUTE,
    SIZE,
    count_of,
    counts,
    lap,
    layout,
    look,
    mapped,
    observe,
    reading,
    sure_of,
    tallies,
    timed,
)

from benchmarks import patrol_house, patrol_people
from benchmarks.patrol_scenes import detect, patrolled, spoilt
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.mounting import arranged
from mesa_vision.camera.options import FrameOptions
from mesa_vision.camera.poses import Pose
from mesa_vision.demo.figures import plant
from mesa_vision.demo.floor import on_map
from mesa_vision.demo.render import Scene
from mesa_vision.demo.robot import planar
from mesa_vision.mapping import patrol as patrol_module
from mesa_vision.mapping.patrol import Patrol
from mesa_vision.mapping.results import Estimate
from mesa_vision.mapping.room_map import find
from mesa_vision.mapping.sighting import sight, sight_boxes
from mesa_vision.mapping.stay import Reading
from mesa_vision.mapping.store import Store
from mesa_vision.mapping.tally import total

SPACES = np.array([FLOOR.space_at(pose[:2]) for pose in ROUTE])
IN_OFFICE, IN_KITCHEN = np.flatnonzero(SPACES == 1), np.flatnonzero(SPACES == 2)
PLACES = on_map(FLOOR.scene.balls)
NEAR = 0.35
"""The depth has no balls in it, so a far ball is placed on the floor a little behind it."""
BALL_SPACES = np.array([FLOOR.space_at(place) for place in PLACES])


def changed(frame, **fields):
    return replace(frame, sightings=(replace(frame.sightings[0], **fields),))


def with_depth(change):
    """The lap, with each depth image changed by a function."""
    frames = []
    for pose in ROUTE:
        frame, _, count = look(pose)
        depth = change(frame.depth().copy(), pose)
        frames.append(reading(pose, sight(replace(frame, depth=lambda d=depth: d), count)))
    return timed(frames)


@pytest.mark.parametrize('floor', [True, False])
def test_each_object_counts_once_in_its_room(floor):
    found = mapped(lap(), floor=floor)
    assert counts(found) == BALLS
    assert sum(frame.sightings[0].count for frame in lap()) > 4 * found.count
    listed = np.array([(each.x, each.y) for each in found.objects])
    assert len(listed) == found.count == len(PLACES)
    assert np.linalg.norm(PLACES[:, None] - listed, axis=2).min(axis=1).max() < NEAR
    assert not any(each.moving for each in found.objects)
    names = {room.number: room.name for room in found.rooms}
    order = ['Corridor 1', 'Office 1', 'Corridor 1', 'Kitchen 1', 'Corridor 1']
    assert [names[number] for _, number in found.visits] == order
    for room in found.rooms:
        tally = found.tallies[room.number]
        assert tally.low < BALLS[room.category] < tally.high < 1.35 * BALLS[room.category]
        assert FLOOR.spaces[FLOOR.space_at(np.array(room.goal[:2]))].category == room.category
        assert tally.seen > 0.7 if floor else tally.seen is None


def test_the_interval_allows_for_neighbours_that_vague_dots_list_twice(public_data):
    random, frames = np.random.default_rng(0), []
    for dotted, pose in patrol_house.read_walk():
        dots = np.clip(dotted.dots + random.normal(0, 12, dotted.dots.shape), 0, 511)
        sightings = patrol_house.detected([(replace(dotted, dots=dots), pose)])
        frames.append(Reading(None, pose, None, tuple(sightings)))
    tally = total(patrolled(timed(frames, rate=2)).tallies)
    assert 25 < tally.low < 33 < tally.high


@pytest.mark.parametrize('twice', [lambda: 2 * lap(), lambda: timed(2 * lap())])
def test_a_second_lap_changes_nothing_whether_or_not_the_clock_restarts(twice):
    assert counts(mapped(twice())) == BALLS


def test_what_is_seen_to_be_gone_is_removed():
    emptied = Scene(FLOOR.scene.faces, FLOOR.scene.balls[BALL_SPACES != 1])
    found = mapped(timed(lap() + observe(ROUTE[: IN_OFFICE[-1] + 3], emptied)))
    assert counts(found) == pytest.approx(BALLS | {'Office': 0}, abs=1)
    office = [visit.tally.count for visit, _ in found.visits if visit.category == 'Office']
    assert office == [BALLS['Office'], counts(found)['Office']]


def test_a_later_patrol_finds_what_is_new_and_keeps_the_earlier_counts_to_compare():
    fewer = Scene(FLOOR.scene.faces, FLOOR.scene.balls[BALL_SPACES != 1])
    found = mapped(observe(ROUTE, fewer), timed(lap(), 90_000))
    assert counts(found) == BALLS
    assert sorted(tally.count for tally in found.before.values()) == [0, 11, 19]


@pytest.mark.parametrize(('start', 'frames'), [(800, 1), (86_400, 6)])
def test_a_glance_keeps_the_count_of_what_it_did_not_see_with_its_age(start, frames):
    glance = timed(lap()[IN_OFFICE[-1] - frames : IN_OFFICE[-1]], start)
    found = mapped(lap(), glance)
    assert counts(found) == BALLS
    assert 100 + IN_KITCHEN[0] <= tallies(found)['Kitchen'].last_seen <= 100 + IN_KITCHEN[-1]
    assert min(each.last_seen for each in found.objects) < 200


def test_a_long_pause_before_leaving_a_room_loses_nothing():
    stop = IN_KITCHEN[-2]
    assert counts(mapped(timed(lap()[:stop] + [lap()[stop]] * 360 + lap()[stop:]))) == BALLS
    assert counts(mapped(lap()[:stop] + timed(lap()[stop:], 100 + stop + 360))) == BALLS


def test_a_stamp_that_is_a_little_early_is_no_new_recording():
    frames, late = list(lap()), IN_KITCHEN[-2]
    frames[late] = replace(frames[late], stamp_ns=frames[late - 1].stamp_ns - 10**7)
    found = mapped(frames)
    assert (counts(found), len(found.visits)) == (BALLS, 5)


def test_unfamiliar_frames_are_left_out_and_erase_nothing():
    doubted = [changed(frame, familiar=False) for frame in lap()]
    assert set(counts(mapped(doubted)).values()) == {None}
    assert counts(mapped(timed(lap() + doubted))) == BALLS


def test_depth_that_ends_at_three_metres_or_has_a_large_hole_gives_what_was_measured():
    found = mapped(with_depth(lambda depth, _: np.where(depth > 3, np.nan, depth)))
    assert all(0.75 * BALLS[room] <= count <= BALLS[room] for room, count in counts(found).items())

    def glass(depth, _):
        depth[30:, :64] = np.nan
        return depth

    found = mapped(with_depth(glass))
    assert all(0.7 * BALLS[room] <= count <= BALLS[room] for room, count in counts(found).items())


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
    assert mapped(jumped, floor=False).count == mapped(frames, floor=False).count > 2


def test_objects_found_while_the_localiser_was_wrong_are_put_back():
    wrong = range(IN_OFFICE[-1] - 2, IN_OFFICE[-1] + 5)
    frames = [
        replace(f, pose=Pose(planar(0.6 * (n in wrong), 0, 0) @ f.pose.matrix, f.pose.matrix))
        for n, f in enumerate(lap())
    ]
    found = mapped(frames)
    listed = np.array([(each.x, each.y) for each in found.objects])
    assert counts(found) == BALLS
    assert np.linalg.norm(PLACES[:, None] - listed, axis=2).min(axis=1).max() < NEAR


def test_a_patrol_whose_depth_is_wrong_leaves_the_earlier_counts():
    found = mapped(lap(), timed(with_depth(lambda depth, _: depth / 4), 90_000))
    assert (counts(found), len(found.objects)) == (BALLS, len(PLACES))


def test_a_room_that_was_not_entered_has_no_count_and_no_category():
    found = mapped(lap()[: IN_OFFICE[-1] + 3])
    kitchen = next(room for room in found.rooms if room.goal[1] < -2)
    assert (kitchen.category, found.tallies[kitchen.number].count) == (None, None)


def test_without_poses_visits_get_lower_bounds_and_there_is_no_map():
    frames = [replace(frame, pose=None) for frame in lap()]
    frames[IN_OFFICE[8]] = changed(frames[IN_OFFICE[8]], classes={'object': Estimate(99, 98, 100)})
    found = mapped(frames, floor=False)
    assert (found.layout, found.rooms, found.count) == (None, [], None)
    visits = [visit for visit, _ in found.visits]
    assert [v.category for v in visits] == ['Corridor', 'Office', 'Corridor', 'Kitchen', 'Corridor']
    assert all(visit.tally.lower_bound and visit.tally.high is None for visit in visits)
    assert 0 < visits[1].tally.count <= BALLS['Office']


def test_without_depth_the_bounds_leave_out_what_is_seen_through_doors():
    empty_corridor = Scene(FLOOR.scene.faces, FLOOR.scene.balls[BALL_SPACES != 0])
    frames = [changed(frame, view=None) for frame in observe(ROUTE, empty_corridor)]
    found = tallies(mapped(frames))
    assert all(tally.lower_bound for tally in found.values())
    assert found['Corridor'].count == 0
    assert all(3 < found[room].count <= BALLS[room] for room in ('Office', 'Kitchen'))
    assert counts(mapped(lap(), timed(frames, 90_000))) == BALLS


def test_two_counters_without_class_names_both_count():
    odd = Scene(FLOOR.scene.faces, FLOOR.scene.balls[::2])
    frames = [
        replace(
            one,
            sightings=(
                replace(one.sightings[0], counter='all'),
                replace(*two.sightings, counter='half'),
            ),
        )
        for one, two in zip(lap(), observe(ROUTE, odd))
    ]
    office = tallies(mapped(frames))['Office']
    half = np.sum(BALL_SPACES[::2] == 1)
    assert {name: each.count for name, each in office.classes.items()} == {'all': 14, 'half': half}
    assert office.count == 14 + half


def test_a_class_is_not_said_to_be_absent_from_rooms_where_nobody_looked_for_it():
    other = [
        changed(f, classes={'cup': Estimate(0)}, detections=f.sightings[0].detections[:0])
        for f in lap()
    ]
    balls = [changed(f, classes={'ball': f.sightings[0].classes['object']}) for f in lap()]
    found = tallies(mapped(balls, timed(other[: IN_OFFICE[-1]], 90_000)))
    assert {name: each.count for name, each in found['Office'].classes.items()} == {
        'ball': 14,
        'cup': 0,
    }
    assert list(found['Kitchen'].classes) == ['ball']


@pytest.mark.parametrize('seed', range(2))
def test_a_mediocre_detector_still_gives_each_plant_and_a_pose_to_see_it_from(seed):
    rng = np.random.default_rng(seed)
    places = [(2.2, 3.5), (3.6, 5.5), (6.2, -4.5)]
    plants = [plant(-y, x, rng) for x, y in places]
    frames = []
    for pose in ROUTE:
        frame, boxes = detect(FLOOR.scene, pose, plants)
        frames.append(reading(pose, sight_boxes(frame, spoilt(boxes, rng, ['plant']))))
    found = mapped(timed(frames))
    for room, true in {'Corridor': 0, 'Office': 2, 'Kitchen': 1}.items():
        assert true <= tallies(found)[room].count <= true + 1
        assert tallies(found)[room].low <= true
    name, goal = find(found, 'Plant', near=places[2])
    assert name == 'plant in Kitchen 1'
    assert len(detect(FLOOR.scene, goal, plants[2:])[1]) == 1
    assert all(each.picture.startswith(b'\xff\xd8') for each in found.objects)


@pytest.mark.parametrize(
    ('walk', 'people', 'rate', 'seconds'),
    [
        (patrol_people.ahead, 1, 1, 40),
        (patrol_people.ahead, 1, 15, 8),
        (patrol_people.ahead, 3, 2.5, 15),
        (patrol_people.past, 3, 2.5, 22),
        (patrol_people.around, 1, 2.5, 40),
        (patrol_people.about, 1, 1, 280),
    ],
)
def test_people_who_walk_count_once(walk, people, rate, seconds):
    found = patrolled(patrol_people.readings(walk, people, rate, seconds=seconds))
    assert found.count == people
    assert all(each.moving for each in found.objects)


def test_someone_who_has_left_is_forgotten():
    walked = patrol_people.readings(patrol_people.around, 1, 1, seconds=30)
    empty = next(frame for frame in walked if not frame.sightings[0].count)
    assert patrolled(timed(walked + [empty] * 10)).count == 1
    assert patrolled(timed(walked + [empty] * 80)).count == 0


def test_dense_small_things_count_by_their_density():
    """600 things, about 6 cm apart on a wall, from a camera that passes with shaky poses."""
    rng, frames = np.random.default_rng(0), []
    things = rng.uniform((2, -0.35), (5, 0.35), (600, 2))
    depth = np.full(SIZE[::-1], 1.2, np.float32)
    frame = Frame.of(np.zeros(SIZE[::-1], np.uint8), left_calibration=CAMERA, depth=lambda: depth)
    for x in np.arange(1, 6, 0.1):
        dots = (things - (x, 0)) * CAMERA.focal / 1.2 + np.subtract(SIZE, 1) / 2
        count = count_of(dots[(dots[:, 0] >= 0) & (dots[:, 0] <= SIZE[0] - 1)])
        pose = np.array([[1, 0, 0, x], [0, 0, 1, 0], [0, -1, 0, 1.2], [0, 0, 0, 1]])
        pose[:3, 3] += rng.normal(0, 0.03, 3)
        frames.append(replace(lap()[0], pose=Pose(pose), sightings=(sight(frame, count),)))
    found = mapped(timed(frames, rate=2), floor=False)
    assert found.count == pytest.approx(600, rel=0.05)
    assert found.dense[:, 3].sum() > 550


def test_runs_of_wrong_labels_make_no_rooms_of_their_own():
    """At five frames a second, down 10 m of corridor and 5 m into an office."""
    frames = []
    for step in range(300):
        right = 'Corridor' if step < 200 else 'Office'
        said = sure_of('Kitchen' if 20 <= step % 50 < 30 else right)
        frames.append(replace(reading((step * 0.05, 0, 0)), probabilities=said))
    found = mapped(timed(frames, rate=5), floor=False)
    assert [room.name for room in found.rooms] == ['Corridor 1', 'Office 1']
    assert found.layout.rooms_at(np.array([(9.5, 0), (10.5, 0)])).tolist() == [1, 2]
    assert len(found.visits) == 2


def test_standing_in_a_doorway_is_not_many_visits():
    x, _, z = FLOOR.spaces[1].entrance
    poses = [(z, -x - 0.075 + 0.15 * (-1) ** n, 0.0) for n in range(8)]
    assert len(mapped(observe(poses)).visits) == 1


def test_memory_does_not_grow_with_laps(monkeypatch):
    monkeypatch.setattr(patrol_module, 'MOST_PATH', 50)
    patrol, sizes = Patrol(Store('map')), []
    patrol.use_floor(layout())
    for number in range(4):
        for frame in timed(lap(), start=number * len(lap())):
            patrol.add(frame)
        sizes.append(len(pickle.dumps(patrol.store)))
    assert sizes[-1] < 1.02 * sizes[0]


def test_a_turned_camera_gives_the_same_detections():
    frame, boxes = detect(FLOOR.scene, ROUTE[0], balls=True)
    upright, again = (
        sight_boxes(each, boxes) for each in (frame, arranged(frame, FrameOptions(rotate=90)))
    )
    assert len(boxes) > 1
    np.testing.assert_allclose(again.view.points(), upright.view.points(), rtol=1e-4, atol=1e-4)
    for name in 'ray', 'depth':
        np.testing.assert_allclose(again.detections[name], upright.detections[name], atol=0.01)


def test_what_lies_outside_the_counters_mask_is_not_seen():
    frame, _, count = look(ROUTE[0])
    mask = np.indices(count.grid.shape)[1] < 64
    assert (np.isfinite(sight(frame, replace(count, mask=mask)).view.depth) == mask).all()


def test_a_robot_that_is_parked_too_far_away_to_find_small_things_does_not_forget_them():
    near_sighted = [
        changed(f, detections=(d := f.sightings[0].detections)[d['depth'] < 3.5]) for f in lap()
    ]
    parked = near_sighted[IN_OFFICE[0]]
    assert len(parked.sightings[0].detections) < len(lap()[IN_OFFICE[0]].sightings[0].detections)
    before = counts(mapped(near_sighted))['Office']
    assert counts(mapped(near_sighted, timed([parked] * 200, 1000)))['Office'] >= before - 1 > 10


def test_a_counter_with_class_names_replaces_one_without_and_case_does_not_matter():
    def named(name):
        return [changed(f, classes={name: f.sightings[0].classes['object']}) for f in lap()]

    found = mapped(lap(), timed(named('ball'), 1000), timed(named('Ball'), 2000))
    assert (counts(found), len(found.objects)) == (BALLS, len(PLACES))
    assert list(tallies(found)['Office'].classes) == ['ball']


def test_a_counter_that_was_no_better_than_a_guess_is_named():
    patrol = Patrol(Store('map'))
    patrol.add(changed(lap()[0], counter='pears', advice='It is no better than guessing.'))
    assert (
        next(patrol.notes(''))
        == 'The counts of pears cannot be trusted. It is no better than guessing.'
    )
