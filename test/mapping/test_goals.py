import numpy as np
from hall import FLOOR, ROUTE, layout, mapped, observe

from mesa_vision.demo.render import Face, Scene


def test_a_goal_moves_out_from_under_a_table_that_the_floor_map_lacks():
    (number,) = layout().rooms_at(np.array([(2.6, 4.4)]))
    x, y, _ = layout().goals[number]
    # The scene has its y upwards, and looks along the map's x.
    top = Face((-y - 0.4, 0.6, x + 0.6), (0.8, 0, 0), (0, 0, -1.2), FLOOR.scene.faces[0].texture)
    way_in = [pose for pose in ROUTE[:30] if pose[1] < y - 1.2]
    found = mapped(observe(way_in, Scene([*FLOOR.scene.faces, top], FLOOR.scene.balls)))
    (goal,) = (room.goal for room in found.rooms if room.goal[1] > 1.5)
    assert np.hypot(*(np.abs(np.subtract(goal[:2], (x, y))) - (0.6, 0.4)).clip(0)) > 0.35
