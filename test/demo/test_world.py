import numpy as np
import pytest

from benchmarks.single_rooms import FIRST_FLOOR, SECOND_FLOOR, drive, write_world
from benchmarks.stereo_pairs import relative_errors
from mesa_vision.camera.depth import stereo_depth
from mesa_vision.data.dotted import read_dotted
from mesa_vision.data.export import match_dots
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.data.sources import read_frames
from mesa_vision.demo.world import SIZE
from mesa_vision.errors import InputError


def test_dots_lie_on_balls_at_the_depth_that_stereo_finds():
    for shot in drive(SECOND_FLOOR, frames_per_room=1):
        pixels = np.rint(shot.dots).astype(int)
        blue, green, red = shot.frame.left()[pixels[:, 1], pixels[:, 0]].T.astype(int)
        assert len(pixels) >= 10
        assert ((red > green + 40) & (green > blue + 20)).all()
        assert relative_errors(stereo_depth(shot.frame, SIZE), pixels, shot.depths).max() < 0.15


def test_the_seed_decides_the_world():
    one, same, other = (next(drive(['Office'], seed, size=(80, 60))) for seed in (1, 1, 2))
    assert (one.frame.left() == same.frame.left()).all()
    assert (one.frame.left() != other.frame.left()).any()


def test_the_written_world_is_read_back_with_its_truth(tmp_path):
    world = write_world(tmp_path, size=(80, 60), frames_per_room=2)
    assert set(SECOND_FLOOR) - set(FIRST_FLOOR) == {'Library'}
    for floor, visits in (
        (FIRST_FLOOR, read_sequence(world.train)),
        (SECOND_FLOOR, read_sequence(world.bag, labels=world.labels)),
    ):
        assert [visit.category for visit in visits] == np.repeat(floor, 2).tolist()
    for image in *read_dotted(world.train), *match_dots(read_frames(world.bag), world.dots):
        assert len(image.dots) > 0
        assert stereo_depth(image.frame, (8, 6)).shape == (6, 8)
    with pytest.raises(InputError, match='already exists'):
        write_world(tmp_path)
