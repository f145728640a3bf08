import cv2
import numpy as np
import pytest
from floor_plans import plan
from matplotlib.path import Path as Polygon

from mesa_vision.errors import InputError
from mesa_vision.mapping.floor_map import read_floor_map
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


def test_a_bad_map_names_its_file_and_the_cause(tmp_path):
    with pytest.raises(InputError, match=r'a\.yaml: the map has no free cell'):
        saved(tmp_path, pixels=[[0, 0]])
    with pytest.raises(InputError, match='YAML file'):
        read_floor_map(tmp_path / 'a.pgm')
    (tmp_path / 'b.yaml').write_text('image: a.pgm\norigin: [0, 0, 0]')
    with pytest.raises(InputError, match=r"b\.yaml: .*'resolution' is missing"):
        read_floor_map(tmp_path / 'b.yaml')
