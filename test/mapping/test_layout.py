import cv2
import numpy as np
import pytest
from floor_plans import plan
from matplotlib.path import Path as Polygon

from benchmarks.patrol_floors import score, slam_rooms
from mesa_vision.errors import InputError
from mesa_vision.mapping.floor_map import FloorMap, read_floor_map
from mesa_vision.mapping.layout import Layout


@pytest.mark.parametrize('resolution', [0.025, 0.05, 0.1])
def test_doors_part_rooms_but_furniture_and_side_doors_do_not(resolution):
    offices = [(x, 2.6, x + 3.8, 7) for x in (1, 5, 9)]
    doors = [(x, 2.4, x + 0.9, 2.6) for x in (2, 6, 10)]
    tables = [(2.4, 4, 3.4, 5), (6.4, 4, 7.4, 5)]
    layout = Layout.of(plan([(1, 1, 13, 2.4), *offices, *doors], tables, resolution))
    assert len(layout.goals) == 4
    assert len(set(layout.rooms_at(np.array([(1.5, 1.7), (5, 1.7), (12, 1.7)])))) == 1
    assert len(set(layout.rooms_at(np.array([(1.5, 3), (2.9, 4.5), (4.5, 6.5)])))) == 1
    assert layout.rooms_at(np.array([(18, 18), (-5, 0)])).tolist() == [0, 0]


def test_the_polygon_of_a_ring_corridor_leaves_out_the_room_inside_it():
    floor = plan([(1, 1, 12, 12)], [(3, 3, 10, 10)])
    floor.free[64:196, 64:196] = floor.free[60:64, 120:138] = True
    layout = Layout.of(floor)
    ring, inner = layout.rooms_at(np.array([(2, 2), (6, 6)]))
    assert ring != inner
    assert Polygon(layout.polygon(ring)).contains_points([(2, 2), (11, 6), (6, 6)]).tolist() == [
        1,
        1,
        0,
    ]


def test_a_goal_is_not_inside_a_ring_of_tables():
    sides = np.arange(3, 7.01, 0.4)
    legs = [(x, y, x + 0.1, y + 0.1) for a in sides for x, y in ((a, 3), (a, 7), (3, a), (7, a))]
    ((x, y, _),) = Layout.of(plan([(1, 1, 9, 9)], legs)).goals.values()
    assert 2.5 < max(abs(x - 5), abs(y - 5)) < 3.5


def test_a_turned_map_gives_goals_in_the_world():
    layout = Layout.of(plan([(1, 1, 4, 2.5)], origin=(10.0, 0.0, np.pi / 2)))
    assert layout.goals[1][:2] == pytest.approx((8.25, 2.5), abs=0.1)
    assert layout.polygon(1).min(axis=0) == pytest.approx((7.5, 1), abs=0.05)


def turned(floor, degrees):
    size = floor.grid.shape
    turn = cv2.getRotationMatrix2D((size[0] / 2,) * 2, degrees, 1)
    free, walls = (
        cv2.warpAffine(cells.astype(np.float32), turn, size) > 0.4
        for cells in (floor.free, floor.occupied)
    )
    return FloorMap(floor.grid, free & ~walls, walls)


def scanned(floor):
    """As a laser sees it: only the surfaces of obstacles are occupied."""
    surfaces = cv2.dilate(floor.free.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    return FloorMap(floor.grid, floor.free, surfaces & ~floor.free)


@pytest.mark.parametrize('degrees', [0, 30])
@pytest.mark.parametrize('size', [(1.3, 1.3), (1.8, 0.8), (2.4, 1.2)])
def test_large_tables_make_no_rooms(size, degrees):
    tables = [(x, y, x + size[0], y + size[1]) for x in (7, 10.5) for y in (7.5, 11)]
    assert len(Layout.of(turned(scanned(plan([(5, 6, 15, 14)], tables)), degrees)).goals) == 1


@pytest.mark.parametrize('degrees', [0, 30])
@pytest.mark.parametrize('width', [1.2, 1.5, 2.0])
def test_recesses_hardly_part_a_ring_of_corridors(width, degrees):
    near, far = 4 + width, 16 - width
    ring = [(4, 4, 16, near), (4, far, 16, 16), (4, 4, near, 16), (far, 4, 16, 16)]
    recesses = [(x, y - 0.25, x + 1, y + width + 0.25) for x in (7, 9.5, 12) for y in (4, far)]
    recesses += [(y0, x0, y1, x1) for x0, y0, x1, y1 in recesses]
    assert len(Layout.of(turned(scanned(plan(ring + recesses)), degrees)).goals) <= 2


@pytest.mark.parametrize('degrees', [0, 30])
@pytest.mark.parametrize('window', [1.0, 3.0])
def test_rays_through_windows_make_no_room_and_cost_none(window, degrees):
    floor = scanned(plan([(6, 8, 14, 12)]))
    for x, y, out in (7, 12, 1), (10, 8, -1):
        fan = [(x, y - 0.2 * out), (x + window, y - 0.2 * out), (x + window, y + 0.2 * out)]
        fan += [(x + window + 2, y + 5 * out), (x - 2, y + 5 * out), (x, y + 0.2 * out)]
        cv2.fillPoly(floor.free.view(np.uint8), [np.int32(np.multiply(fan, 20))], 1)
    layout = Layout.of(
        turned(FloorMap(floor.grid, floor.free, floor.occupied & ~floor.free), degrees)
    )
    assert len(layout.goals) == 1
    assert np.count_nonzero(layout.numbers) * 0.05**2 == pytest.approx(32, rel=0.15)


@pytest.mark.parametrize('degrees', [0, 30])
@pytest.mark.parametrize('front_door', [[], [(3.8, 8, 4, 9)]])
def test_the_outdoors_and_a_yard_are_no_rooms_when_all_grey_has_become_free(front_door, degrees):
    ring = [(4, 4, 12, 6), (4, 10, 12, 12), (4, 4, 6, 12), (10, 4, 12, 12)]
    floor = scanned(plan([*ring, (12.2, 4, 16, 12), (12, 7, 12.2, 8)]))
    walls = turned(floor, degrees).occupied
    if front_door:
        walls &= ~turned(plan(front_door), degrees).free
    layout = Layout.of(FloorMap(floor.grid, ~walls, walls))
    assert len(layout.goals) == 2
    assert np.count_nonzero(layout.numbers) * 0.05**2 == pytest.approx(48 + 30.4, rel=0.1)


def test_an_open_area_without_walls_is_one_room():
    free = plan([(2, 2, 9, 9)]).free
    assert len(Layout.of(FloorMap(plan([(0, 0, 1, 1)]).grid, free, free & False)).goals) == 1


def test_a_goal_keeps_clear_of_a_table_that_only_the_camera_saw():
    legs = [(x, y, x + 0.05, y + 0.05) for x in (3, 5) for y in (3.2, 4.8)]
    layout = Layout.of(plan([(1, 1, 7, 7)], legs))
    top = np.mgrid[3:5.01:0.1, 3.2:4.81:0.1].reshape(2, -1).T
    gaps = (
        np.linalg.norm(top - goals[1][:2], axis=1).min()
        for goals in (layout.goals, layout.goals_clear_of(top))
    )
    assert next(gaps) < 0.1 < 0.7 < next(gaps)


def saved(folder, text='', pixels=((254, 205), (0, 254))):
    cv2.imwrite(str(folder / 'a.pgm'), np.array(pixels, np.uint8))
    (folder / 'a.yaml').write_text(f'image: a.pgm\nresolution: 0.05\norigin: [-1, 2, 0]\n{text}')
    return read_floor_map(folder / 'a.yaml')


def test_unexplored_grey_is_not_free_under_the_savers_own_threshold(tmp_path):
    floor = saved(tmp_path, 'mode: trinary\nnegate: 0\nfree_thresh: 0.25\noccupied_thresh: 0.65')
    assert floor.free.tolist() == [[False, True], [True, False]]
    assert floor.occupied.tolist() == [[True, False], [False, False]]
    assert floor.grid.to_world([0, 0]) == pytest.approx((-0.975, 2.025))


@pytest.mark.parametrize('text', ['negate: true', 'negate: 1', 'mode: raw'])
def test_black_can_mean_free(tmp_path, text):
    assert saved(tmp_path, text).free.tolist() == [[True, False], [False, False]]


@pytest.mark.parametrize(
    ('text', 'greys'), [('', (255, 200)), ('', (250, 212)), ('negate: 1', (1, 50))]
)
def test_a_repainted_or_inverted_grey_is_unexplored_too(tmp_path, text, greys):
    assert saved(tmp_path, f'free_thresh: 0.25\n{text}', [greys]).free.tolist() == [[True, False]]


@pytest.mark.parametrize('image', ['/home/robot/maps/a.pgm', r'C:\maps\a.pgm', '../maps/a.pgm'])
@pytest.mark.parametrize('yaw', ['-nan', 'nan', '.NaN'])
def test_a_map_from_another_machine_is_read(tmp_path, image, yaw):
    original = saved(tmp_path)
    (tmp_path / 'b.yaml').write_text(f'image: {image}\nresolution: 0.05\norigin: [-1, 2, {yaw}]')
    assert read_floor_map(tmp_path / 'b.yaml').grid == original.grid
    (tmp_path / 'a.pgm').unlink()
    with pytest.raises(InputError, match=r'put a\.pgm beside'):
        read_floor_map(tmp_path / 'b.yaml')


def test_a_bad_map_names_its_file_and_the_cause(tmp_path):
    with pytest.raises(InputError, match=r'a\.yaml: the map has no free cell'):
        saved(tmp_path, pixels=[[0, 0]])
    with pytest.raises(InputError, match='YAML file'):
        read_floor_map(tmp_path / 'a.pgm')
    (tmp_path / 'b.yaml').write_text('image: a.pgm\norigin: [0, 0, 0]')
    with pytest.raises(InputError, match=r"b\.yaml: .*'resolution' is missing"):
        read_floor_map(tmp_path / 'b.yaml')


def test_the_maps_of_real_robots_have_about_their_true_number_of_rooms(public_data):
    assert sum(abs(found - true) for _, true, found, _ in slam_rooms()) <= 6


def test_the_rooms_of_furnished_floor_plans_are_found(public_data):
    scores = [score(path)[:2] for path in sorted((public_data / 'floors').glob('*.yaml'))]
    assert (np.mean(scores, axis=0) >= (0.926, 0.972)).all()
