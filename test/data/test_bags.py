import pickle
import shutil
import sqlite3
import struct
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from camera_messages import compressed, info, raw, scene
from data.bag_samples import KINDS, LEFT, RIGHT, picture, record, stereo, storage_file
from hypothesis import given
from hypothesis import strategies as st
from mcap.writer import IndexType, Writer

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.options import FrameOptions
from mesa_vision.data.bags.bag import bag_topics, is_bag, read_messages, read_strings
from mesa_vision.data.bags.reader import typestore
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.sources import open_frames, read_frames
from mesa_vision.errors import InputError


def numbers(bag, **topics):
    return [int(frame.left()[0, 0]) for frame in read_frames(bag, FrameOptions(**topics))]


@pytest.mark.parametrize('kind', KINDS)
def test_every_kind_of_bag_gives_the_same_frames(tmp_path, kind, caplog):
    bag = record(tmp_path / 'bag', stereo(range(3), kind), kind)
    for path in bag, storage_file(bag):
        frames = pickle.loads(pickle.dumps(list(read_frames(path))))
        assert [frame.stamp for frame in frames] == [1.0, 1.1, 1.2]
        assert frames[2].name == '000002_at_1200000000'
        assert (frames[2].left() == picture(2)).all()
        assert (frames[2].right() == picture(2)).all()
    assert not caplog.text


@pytest.mark.parametrize('kind', ['ros1', 'SQLITE3', 'MCAP FILE'])
def test_a_split_bag_is_read_in_order_and_paired_across_its_files(tmp_path, kind):
    messages, split = stereo(range(6), kind), tmp_path / 'split'
    split.mkdir()
    for index, part in (2, messages[:3]), (9, messages[3:7]), (10, messages[7:]):
        shutil.copy(storage_file(record(tmp_path / f'run_{index}', part, kind)), split)
    assert [frame.right()[0, 0] for frame in read_frames(split)] == list(range(6))


@pytest.mark.parametrize('kind', KINDS)
@pytest.mark.parametrize('zeros', [0, 100_000])
def test_a_bag_cut_short_gives_what_it_holds_and_says_so(tmp_path, kind, zeros, caplog):
    bag = record(tmp_path / 'bag', stereo(range(20), kind, size=150), kind)
    file = storage_file(bag)
    cut = file.read_bytes()[: int(0.7 * file.stat().st_size)]
    file.write_bytes(cut + bytes(zeros))
    if bag.is_dir():
        (bag / 'metadata.yaml').unlink()
    frames = list(read_frames(bag))
    assert 9 <= len(frames) <= 14
    for number, frame in enumerate(frames):
        assert (frame.left() == picture(number, 150)).all()
    with open_frames(bag) as listed:
        assert [frame.left()[0, 0] for frame in listed[::-1]] == list(range(len(frames)))[::-1]
    assert 'cut short' in caplog.text
    assert file.read_bytes() == cut + bytes(zeros)


def test_a_missing_part_of_a_split_bag_is_reported(tmp_path, caplog):
    metadata = record(tmp_path / 'bag', stereo([0])) / 'metadata.yaml'
    metadata.write_text(metadata.read_text().replace('- bag.mcap', '- bag.mcap\n  - bag_1.mcap'))
    assert numbers(metadata) == [0]
    assert 'only 1 of its 2 files' in caplog.text


def test_ros_1_messages_in_mcap_are_read(tmp_path):
    def sized(*texts):
        return b''.join(struct.pack('<I', len(text)) + text for text in texts)

    msg = raw(picture(7), 'mono8', ros1=True)
    records = {
        1: sized(b'ros1', b''),
        3: struct.pack('<H', 1) + sized(b'sensor_msgs/Image', b'ros1msg', b''),
        4: struct.pack('<HH', 1, 1) + sized(b'/image', b'ros1', b''),
        5: struct.pack('<HIQQ', 1, 0, 0, 0) + typestore(True).serialize_ros1(msg, msg.__msgtype__),
    }
    content = b''.join(struct.pack('<BQ', code, len(body)) + body for code, body in records.items())
    (tmp_path / 'converted.mcap').write_bytes(b'\x89MCAP0\r\n' + content)
    assert numbers(tmp_path / 'converted.mcap') == [7]


def test_a_database_is_read_with_its_write_ahead_log(tmp_path):
    file = storage_file(record(tmp_path / 'bag', stereo(range(3)), 'SQLITE3'))
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        rows = database.execute('SELECT * FROM messages WHERE id > 2').fetchall()
        database.execute('DELETE FROM messages WHERE id > 2')
        database.execute('PRAGMA journal_mode = WAL')
        database.executemany('INSERT INTO messages VALUES (?, ?, ?, ?)', rows)
        shutil.copytree(file.parent, tmp_path / 'power loss')
    assert numbers(tmp_path / 'power loss') == [0, 1, 2]


def test_a_damaged_chunk_costs_only_its_own_frames(tmp_path, caplog):
    bag = record(tmp_path / 'bag', stereo(range(12), 'ros1', size=250), 'ros1 LZ4')
    chunks = bag.read_bytes().split(b'\x04\x22\x4d\x18')
    bag.write_bytes(
        b'\x04\x22\x4d\x18'.join([*chunks[:5], chunks[5] + b'oops' + chunks[6], *chunks[7:]])
    )
    assert numbers(bag) == [n for n in range(12) if n != 5]
    assert 'is damaged' in caplog.text


def test_a_bag_without_type_definitions_is_read_under_any_name(tmp_path, caplog):
    bag = record(tmp_path / 'bag', stereo(range(2)), 'SQLITE3')
    with closing(sqlite3.connect(storage_file(bag))) as database:
        database.executescript('DROP TABLE message_definitions; UPDATE schema SET schema_version=3')
    assert numbers(bag.rename(tmp_path / 'run #1? 100%')) == [0, 1]
    assert not caplog.text


@given(
    kind=st.sampled_from(KINDS),
    damage=st.dictionaries(st.floats(0, 0.999), st.integers(0, 255), max_size=30),
    kept=st.just(1) | st.floats(0, 1),
)
def test_any_damage_gives_frames_or_our_error(kind, damage, kept):
    with tempfile.TemporaryDirectory() as folder:
        bag = record(Path(folder, 'bag'), stereo(range(3), kind, size=4), kind)
        data = bytearray(storage_file(bag).read_bytes())
        for place, value in damage.items():
            data[int(place * len(data))] = value
        storage_file(bag).write_bytes(data[: int(kept * len(data))])
        with suppress(InputError):
            assert all(frame.left().size for frame in read_frames(bag))


@pytest.mark.parametrize('name', ['a.bag', 'a.mcap', 'a.db3', 'a.db3.zstd'])
@pytest.mark.parametrize('content', [b'', b'not a bag' * 99])
def test_what_is_no_bag_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f'{name}: not a readable bag'):
        numbers(tmp_path / name)


@pytest.mark.parametrize('length', [3, 40, None])
def test_a_bad_message_is_only_its_frames_error(tmp_path, length):
    messages = stereo(range(3))
    msg = replace(messages[2][1], step=0)
    messages[2] = LEFT, msg, bytes(typestore().serialize_cdr(msg, msg.__msgtype__))[:length]
    first, bad, last = read_frames(record(tmp_path / 'bag', messages))
    assert (first.right()[0, 0], last.right()[0, 0]) == (0, 2)
    with pytest.raises(InputError, match=f'bag: message 2 on {LEFT}: .*(damaged|step is 0)'):
        bad.left()


def test_a_left_image_without_its_partner_is_kept_and_reported(tmp_path, caplog):
    messages = stereo([0, 1, 2, 0, 1])
    del messages[3]
    frames = list(read_frames(record(tmp_path / 'bag', messages)))
    assert [bool(frame.right) for frame in frames] == [True, False, True, True, True]
    assert f'1 of 5 images on {LEFT} have no partner' in caplog.text


def test_unstamped_images_take_the_time_of_recording(tmp_path):
    bag = record(tmp_path / 'bag', [('/image', raw(picture(n), 'mono8')) for n in range(2)])
    assert [frame.stamp for frame in read_frames(bag)] == [1.0, 1.001]


def test_calibration_serves_from_the_first_frame_and_follows_changes(tmp_path):
    early, late = (Calibration.pinhole(32, 32, focal) for focal in (30, 40))
    messages = stereo(range(3))
    messages[2:2] = [('/cam/left/camera_info', info(early))]
    messages[5:5] = [('/cam/left/camera_info', info(late))]
    frames = list(read_frames(record(tmp_path / 'bag', messages)))
    assert [frame.left_calibration for frame in frames] == [early, early, late]
    assert frames[0].right_calibration is None


def test_written_frames_read_back(tmp_path):
    camera = Calibration.pinhole(32, 24, 30, 0.1)
    frame = Frame.of(scene(), scene()[..., 0].astype('u2'), stamp_ns=5, right_calibration=camera)
    (read,) = read_frames(write_bag(tmp_path / 'bag', [frame]))
    assert (read.stamp_ns, read.left_calibration, read.right_calibration) == (5, None, camera)
    assert (read.left() == frame.left()).all()
    assert (read.right() == frame.right()).all()


@pytest.mark.parametrize('kind', ['ros1', 'SQLITE3', 'MCAP'])
def test_a_bag_is_read_in_constant_memory(tmp_path, kind):
    messages = stereo(range(200), kind, size=200)
    bag = record(tmp_path / 'bag', messages[:20] + messages[20::2], kind)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_frames(bag)) == 200
        assert tracemalloc.get_traced_memory()[1] < 0.8 * storage_file(bag).stat().st_size
    finally:
        tracemalloc.stop()


def test_depth_in_mono16_is_not_taken_for_a_camera(tmp_path):
    depth = raw(np.ones((4, 4), 'u2'), 'mono16')
    colour = compressed(picture(7), '.png', 'png')
    messages = [('/rgbd/depth/image_raw', depth), ('/rgbd/color/image_raw/compressed', colour)]
    assert numbers(record(tmp_path / 'bag', messages)) == [7]


def test_strings_come_with_their_time_of_recording(tmp_path):
    text = typestore().types['std_msgs/msg/String']
    bag = record(tmp_path / 'bag', [('/room', text('Kitchen')), ('/room', text('Büro'))])
    assert read_strings(bag, 'room') == [(10**9, 'Kitchen'), (10**9 + 10**6, 'Büro')]
    with pytest.raises(InputError, match='no String messages on /place; it has them on /room'):
        read_strings(bag, '/place')
    with pytest.raises(InputError, match='no Image or CompressedImage'):
        numbers(bag)


def test_a_folder_of_images_is_no_bag_for_having_one_in_it(tmp_path):
    record(tmp_path / 'run', stereo([0], 'ros1'), 'ros1')
    assert is_bag(tmp_path)
    (tmp_path / 'a.png').touch()
    assert not is_bag(tmp_path)


@pytest.mark.parametrize(
    ('name', 'topic', 'shapes'),
    [
        ('cras_raw.bag', '/spot/camera/hand_color/image', [(480, 640, 3)]),
        ('cras_raw.bag', '/spot/camera/frontleft/image', [(480, 640)]),
        ('fiducials_aruco_images.bag', None, [(960, 1280, 3)]),
        ('kapture_t265_stereo.bag', None, [(800, 848)] * 6),
        ('rerun_noise_pixels.mcap', '/image', [(480, 640, 3)]),
        ('rerun_noise_pixels.mcap', '/compressed_image', [(480, 640, 3)]),
    ],
)
def test_public_bags_are_read(public_data, name, topic, shapes):
    frames = read_frames(public_data / 'bags' / name, FrameOptions(topic))
    assert [view().shape for f in frames for view in (f.left, f.right) if view] == shapes


@pytest.mark.parametrize('camera', ['hand_color', 'hand_mono', 'frontleft'])
def test_a_real_camera_gives_the_same_picture_raw_and_compressed(public_data, camera):
    plain, jpeg = (
        next(
            read_frames(public_data / 'bags' / name, FrameOptions(f'/spot/camera/{camera}/image'))
        ).left()
        for name in ('cras_raw.bag', 'cras_compressed.bag')
    )
    assert np.abs(plain.astype(int) - jpeg).mean() < 6


@pytest.mark.parametrize(
    ('name', 'topic'),
    [
        ('cras_raw.bag', '/spot/depth/frontleft/image'),
        ('cras_compressed.bag', '/spot/depth/frontleft/image'),
        ('cras_compressedDepth.bag', None),
    ],
)
def test_public_depth_topics_are_refused_by_name(public_data, name, topic):
    with pytest.raises(InputError, match='depth images') as refusal:
        numbers(public_data / 'bags' / name, left=topic)
    assert '/spot/depth/frontleft/image' in str(refusal.value)


@pytest.mark.parametrize('profile', ['', 'ros1', 'ros2'])
@pytest.mark.parametrize(
    'layout',
    [
        {},
        {'index_types': IndexType.CHUNK},
        {'index_types': IndexType.NONE},
        {'use_chunking': False},
        {'use_statistics': False},
        {'repeat_channels': False, 'repeat_schemas': False},
    ],
)
def test_every_layout_of_a_whole_mcap_is_read_without_a_warning(tmp_path, caplog, profile, layout):
    ros1, kind = profile == 'ros1', 'sensor_msgs/msg/Image'
    serialize = typestore(True).serialize_ros1 if ros1 else typestore().serialize_cdr
    with open(tmp_path / 'a.mcap', 'wb') as file:
        writer = Writer(file, chunk_size=2000, **layout)
        writer.start(profile)
        schema = writer.register_schema(kind.replace('/msg', '') if ros1 else kind, '', b'')
        channel = writer.register_channel('/image', 'ros1' if ros1 else 'cdr', schema)
        for number in range(5):
            black_below = np.pad(picture(number), ((0, 1), (0, 0)))
            data = serialize(raw(black_below, 'mono8', ros1=ros1), kind)
            writer.add_message(channel, 7, bytes(data), 7)
        writer.finish()
    assert numbers(tmp_path / 'a.mcap') == list(range(5))
    with open_frames(tmp_path / 'a.mcap') as frames:
        assert frames[3].left()[0, 0] == 3
    assert not caplog.text


@pytest.mark.parametrize('kind', KINDS)
def test_listed_frames_hold_no_pictures_and_are_fetched_from_any_thread(tmp_path, kind):
    bag = record(tmp_path / 'bag', stereo(range(10), kind, size=200), kind)
    order = [7, 0, 9, 3, 3, 8]
    with open_frames(bag) as frames, ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda index: frames[index].right()[0, 0], order)) == order
        assert [f.name for f in frames] == [f.name for f in read_frames(bag)]


def test_listing_a_bag_takes_little_memory(tmp_path):
    bag = record(tmp_path / 'bag', stereo(range(50), size=200))
    numbers(bag)
    tracemalloc.start()
    try:
        with open_frames(bag) as frames:
            assert len(frames) == 50
            assert tracemalloc.get_traced_memory()[0] < 0.4 * storage_file(bag).stat().st_size
    finally:
        tracemalloc.stop()


def test_a_frame_knows_its_source_its_optical_frame_and_its_time_of_recording(tmp_path):
    bag = record(tmp_path / 'bag', stereo([5, 6]))
    last = list(read_frames(bag))[-1]
    assert (last.source, last.frame_id) == (str(bag), 'camera')
    assert (last.stamp_ns, last.recorded_ns) == (1_600_000_000, 1_002_000_000)


def test_the_pairing_tolerance_can_be_widened(tmp_path, caplog):
    late = [
        (t, raw(picture(n), 'mono8', stamp=1 + n + 0.03 * (t == RIGHT)))
        for n in range(3)
        for t in (LEFT, RIGHT)
    ]
    bag = record(tmp_path / 'bag', late)
    assert all(frame.right for frame in read_frames(bag, FrameOptions(sync_tolerance=0.05)))
    assert not any(frame.right for frame in read_frames(bag))
    assert '--sync-tolerance' in caplog.text


def test_a_camera_that_repeats_its_image_is_marked_frozen(tmp_path):
    shown = [(0, 0), (1, 0), (1, 0), (1, 2), (3, 3)]
    bag = write_bag(tmp_path / 'bag', [Frame.of(picture(a), picture(b)) for a, b in shown])
    assert [frame.frozen for frame in read_frames(bag)] == ['', 'right', '', 'left', '']


def test_other_topics_are_written_and_read_with_their_types(tmp_path):
    transforms = typestore().types['tf2_msgs/msg/TFMessage']([])
    bag = write_bag(tmp_path / 'bag', [Frame.of(scene())], others=[('/tf', 5, transforms)])
    assert bag_topics(bag)['/tf'] == 'tf2_msgs/msg/TFMessage'
    (message,) = read_messages(bag, ['/tf', '/odom'])
    assert (message.topic, message.recorded_ns, message.msg.transforms) == ('/tf', 5, [])


def test_a_damaged_chunk_in_an_mcap_without_an_index_is_reported(tmp_path, caplog):
    path, kind = tmp_path / 'a.mcap', 'sensor_msgs/msg/Image'
    with open(path, 'wb') as file:
        writer = Writer(file, chunk_size=500, index_types=IndexType.NONE)
        writer.start('ros2')
        channel = writer.register_channel('/image', 'cdr', writer.register_schema(kind, '', b''))
        for number in range(5):
            data = typestore().serialize_cdr(raw(picture(number), 'mono8'), kind)
            writer.add_message(channel, number, bytes(data), number)
        writer.finish()
    path.write_bytes(path.read_bytes().replace(picture(2)[9].tobytes(), bytes(32)))
    assert numbers(path) == [0, 1, 3, 4]
    assert 'is damaged' in caplog.text
