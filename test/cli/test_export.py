import numpy as np

from mesa_vision.camera.frame import Frame
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.images import read_image
from mesa_vision.data.sources import read_frames


def test_a_turned_side_by_side_camera_is_exported_as_an_upright_pair(command):
    joined = np.arange(48, dtype='u1').reshape(4, 12)
    write_bag('drive', [Frame.of(joined)])
    (path,) = command('export', 'drive', '--side-by-side', '--rotate', 270).out.splitlines()
    assert (read_image(path) == np.rot90(joined[:, :6])).all()
    assert (read_image(path.replace('left', 'right')) == np.rot90(joined[:, 6:])).all()


def test_a_model_picks_the_frame_that_differs_from_the_many(command, counter, dotted):
    few, _, many = read_frames(dotted)
    write_bag('drive', [many, *[few] * 7])
    spread, picked = (
        command('export', 'drive', '--frames', 2, *options).out
        for options in (['-o', 'spread'], ['--model', counter])
    )
    assert '000000_at' in picked
    assert '000000_at' not in spread


def test_a_folder_that_holds_files_is_written_to_only_by_force(command):
    write_bag('drive', [Frame.of(np.zeros((4, 12), 'u1'))])
    export = 'export', 'drive', '--side-by-side', '-o', 'frames'
    first = command(*export).out
    assert '--force' in command(*export, status=2).err
    assert command(*export, '--force').out == first
