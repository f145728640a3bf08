"""Video, in files and in bags. Each picture shows its own number as the length of a bar."""

import io
import pickle
import tempfile
from contextlib import suppress
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from camera_messages import header
from data.bag_samples import record
from data.damage import damaged
from hypothesis import given, settings
from hypothesis import strategies as st

from mesa_vision.data.bags.reader import typestore
from mesa_vision.data.sources import open_frames, read_frames
from mesa_vision.errors import InputError

COUNT, KEY_EVERY = 40, 10
ALL = list(range(COUNT))
PORTRAIT = Path(__file__).with_name('portrait_video')
SETTINGS = {
    'x264-params': 'bframes=2:b-adapt=0:scenecut=0',
    'x265-params': 'bframes=2:b-adapt=0:scenecut=0:log-level=none:pools=none',
    'sc_threshold': '1000000000',
    'preset': 'ultrafast',
    'g': str(KEY_EVERY),
}


@cache
def encoded(codec, container):
    rng, file = np.random.default_rng(0), io.BytesIO()
    with av.open(file, 'w', container) as output:
        stream = output.add_stream(codec, 10, dict(SETTINGS), width=96, height=64)
        stream.pix_fmt = 'yuvj420p' if codec == 'mjpeg' else 'yuv420p'
        for number in ALL:
            grey = rng.integers(0, 60, (64, 96), 'u1')
            grey[:16, : 2 * number] = 230
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.dstack([grey] * 3), 'bgr24')))
        output.mux(stream.encode())
    return file.getvalue()


def packets(content):
    """Each packet's picture number, and its bytes."""
    with av.open(io.BytesIO(content)) as video:
        found = [(p.pts, bytes(p)) for p in video.demux() if p.size]
    order = sorted(pts for pts, _ in found)
    return [(order.index(pts), data) for pts, data in found]


def shown(frames):
    def number(frame):
        try:
            return round((frame.left()[:12].mean(axis=(0, 2)) > 130).sum() / 2)
        except InputError:
            return None

    return list(map(number, frames))


def assert_any_frame_can_be_fetched(path):
    streamed = list(read_frames(path))
    order = [i % len(streamed) for i in (35, 0, 19, 19, 20, 21, 9, 39, 28)]
    with open_frames(path) as listed:
        assert [(f.name, f.stamp) for f in listed] == [(f.name, f.stamp) for f in streamed]
        assert shown(listed[i] for i in order) == shown(streamed[i] for i in order)


@pytest.mark.parametrize(
    ('codec', 'container', 'suffix'),
    [
        ('libx264', 'mp4', 'mp4'),
        ('libx264', 'matroska', 'mkv'),
        ('libx264', 'mpegts', 'ts'),
        ('libx264', 'avi', 'avi'),
        ('libx264', 'h264', 'h264'),
        ('libx265', 'mov', 'MOV'),
        ('mpeg2video', 'mpeg', 'mpg'),
        ('mpeg4', 'avi', 'avi'),
        ('mjpeg', 'avi', 'avi'),
    ],
)
def test_a_video_gives_every_frame_in_order_or_on_demand(
    tmp_path, caplog, codec, container, suffix
):
    path = tmp_path / f'walk.{suffix}'
    path.write_bytes(encoded(codec, container))
    frames = pickle.loads(pickle.dumps(list(read_frames(path))))
    assert shown(frames) == ALL
    if container != 'h264':  # A bare stream has no clock.
        assert [frame.stamp for frame in frames] == pytest.approx(np.arange(COUNT) / 10)
    assert_any_frame_can_be_fetched(path)
    assert not caplog.text


@pytest.mark.parametrize('name', ['h264.MOV', 'hevc10.MOV'])
def test_a_portrait_video_is_upright(name):
    upright = cv2.imread(str(PORTRAIT / 'upright.png'))
    with open_frames(PORTRAIT / name) as listed:
        for frame in next(read_frames(PORTRAIT / name)), listed[-1]:
            assert cv2.absdiff(frame.left(), upright).mean() < 5


@pytest.mark.parametrize(
    ('codec', 'container', 'last'),
    [('libx264', 'mp4', 19), ('libx265', 'mp4', 19), ('mpeg4', 'avi', 19), ('mjpeg', 'avi', 14)],
)
def test_a_damaged_frame_fails_by_name_with_those_built_on_it(tmp_path, codec, container, last):
    content, path = encoded(codec, container), tmp_path / f'walk.{container}'
    data = dict(packets(content))[14]
    third = len(data) // 3
    path.write_bytes(content.replace(data, data[:third] + bytes(third) + data[2 * third :]))
    frames = list(read_frames(path))
    numbers = shown(frames)
    assert numbers[:11] + numbers[last + 1 :] == ALL[:11] + ALL[last + 1 :]
    assert all(number in (None, index) for index, number in enumerate(numbers))
    with pytest.raises(InputError, match=rf'walk.{container} at 1.400 s: the video is damaged'):
        frames[14].left()


@pytest.mark.parametrize(('container', 'suffix'), [('avi', 'avi'), ('matroska', 'mkv')])
@pytest.mark.parametrize('fault', ['cut', 'hole'])
def test_lost_frames_get_a_warning(tmp_path, caplog, container, suffix, fault):
    content, path = encoded('mpeg4', container), tmp_path / f'walk.{suffix}'
    start, end = (content.index(dict(packets(content))[n]) - 20 for n in (24, 26))
    path.write_bytes(
        content[:start] + (b'' if fault == 'cut' else bytes(end - start) + content[end:])
    )
    numbers = shown(read_frames(path))
    assert numbers[:23] == ALL[:23]
    assert 24 not in numbers
    assert f'walk.{suffix} is ' in caplog.text


def test_a_video_cut_within_a_frame_fails_there_and_says_how_many_are_lost(tmp_path, caplog):
    content = encoded('mjpeg', 'avi')
    (tmp_path / 'walk.avi').write_bytes(content[: content.index(dict(packets(content))[20]) + 500])
    assert shown(read_frames(tmp_path / 'walk.avi')) == [*ALL[:20], None]
    assert 'it gives 21 of its 40 frames' in caplog.text


def test_a_video_cut_between_key_frames_starts_at_the_next(tmp_path, caplog):
    stream = packets(encoded('libx264', 'mpegts'))
    (tmp_path / 'walk.h264').write_bytes(b''.join(data for _, data in stream[4:]))
    assert shown(read_frames(tmp_path / 'walk.h264')) == ALL[KEY_EVERY:]
    assert 'the first 6 frames are left out' in caplog.text
    assert_any_frame_can_be_fetched(tmp_path / 'walk.h264')


def test_a_cameras_malformed_metadata_is_no_damage(tmp_path):
    delimiter, cut_note = b'\0\0\1\x09\xf0', b'\0\0\1\x06\x05\x50abc\x80'
    stream = b''.join(data for _, data in packets(encoded('libx264', 'mpegts')))
    assert stream.count(delimiter) == COUNT
    (tmp_path / 'walk.h264').write_bytes(stream.replace(delimiter, delimiter + cut_note))
    assert shown(read_frames(tmp_path / 'walk.h264')) == ALL


def message(kind, codec, stamp, data):
    types, data, head = typestore().types, np.frombuffer(data, 'u1'), header(1 + stamp / 10)
    if kind == 'ffmpeg':
        packet = types['ffmpeg_image_transport_msgs/msg/FFMPEGPacket']
        return '/cam/image_raw/ffmpeg', packet(head, 96, 64, codec, 0, 0, False, data)
    name = codec.replace('libx', 'h')
    if kind == 'foxglove':
        return '/cam/video', types['foxglove_msgs/msg/CompressedVideo'](head.stamp, 'c', data, name)
    return '/cam/image_compressed', types['sensor_msgs/msg/CompressedImage'](head, name, data)


def video_bag(tmp_path, stream, kind='ffmpeg', codec='libx264'):
    return record(tmp_path / 'bag', [message(kind, codec, *packet) for packet in stream])


@pytest.mark.parametrize('kind', ['ffmpeg', 'foxglove', 'compressed'])
@pytest.mark.parametrize('codec', ['libx264', 'libx265'])
@pytest.mark.parametrize('stamped_as_sent', [False, True])
def test_video_in_a_bag_gives_each_picture_its_stamp(
    tmp_path, caplog, kind, codec, stamped_as_sent
):
    stream = packets(encoded(codec, 'mpegts'))
    assert [number for number, _ in stream] != ALL
    stream = enumerate(data for _, data in stream) if stamped_as_sent else stream
    bag = video_bag(tmp_path, stream, kind, codec)
    frames = list(read_frames(bag))
    assert shown(frames) == ALL
    assert [frame.stamp for frame in frames] == pytest.approx(1 + np.arange(COUNT) / 10)
    assert_any_frame_can_be_fetched(bag)
    assert not caplog.text


def test_a_recording_that_starts_between_key_frames_starts_at_the_next(tmp_path, caplog):
    stream = packets(encoded('libx264', 'mpegts'))
    assert shown(read_frames(video_bag(tmp_path, stream[4:]))) == ALL[KEY_EVERY:]
    assert '6 packets before the first key frame' in caplog.text
    with pytest.raises(InputError, match='ffmpeg: the video has no key frame'):
        list(read_frames(video_bag(tmp_path / 'short', stream[4:8])))


def test_a_damaged_packet_in_a_bag_costs_the_frames_up_to_the_next_key_frame(tmp_path):
    stream = packets(encoded('libx264', 'mpegts'))
    stream[10] = 10, stream[10][1][:-100]
    frames = list(read_frames(video_bag(tmp_path, stream)))
    assert shown(frames[:8] + frames[10:]) == ALL[:8] + [None] * 10 + ALL[20:]
    with pytest.raises(InputError, match='message 11 on /cam/image_raw/ffmpeg: the video is dam'):
        frames[10].left()


@pytest.mark.parametrize('codec', ['libx264', 'libx265'])
@pytest.mark.parametrize('lost', [10, 13])
def test_a_packet_that_was_not_recorded_gives_no_wrong_picture(tmp_path, codec, lost):
    stream = [packet for packet in packets(encoded(codec, 'mpegts')) if packet[0] != lost]
    frames = list(read_frames(video_bag(tmp_path, stream, codec=codec)))
    numbers = dict(zip((round(10 * frame.stamp - 10) for frame in frames), shown(frames)))
    assert all(number in (None, stamp) for stamp, number in numbers.items())
    assert numbers[lost + 1] is None
    assert [numbers[stamp] for stamp in (0, 6, 20, 39)] == [0, 6, 20, 39]


def test_a_clock_that_restarts_leaves_the_pictures_in_order(tmp_path):
    stream = [(number % 30, data) for number, data in packets(encoded('libx264', 'mpegts'))]
    frames = list(read_frames(video_bag(tmp_path, stream)))
    assert shown(frames) == ALL
    assert [round(10 * frame.stamp - 10) for frame in frames] == [n % 30 for n in ALL]


@pytest.mark.parametrize('kind', [('libx264', 'mp4'), ('libx265', 'mpegts'), ('mpeg4', 'matroska')])
@settings(max_examples=15)
@given(data=st.data())
def test_any_damage_gives_frames_or_our_error(kind, data):
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        path = Path(folder, 'walk.mp4')
        path.write_bytes(data.draw(damaged(encoded(*kind))))
        assert len(shown(read_frames(path))) <= COUNT + 3
        with open_frames(path) as frames:
            shown(frames[::-13])


@pytest.mark.parametrize('suffix', ['mp4', 'mkv', 'ts'])
def test_pixels_that_are_not_square_are_stretched_as_a_player_does(tmp_path, suffix):
    disc = cv2.circle(np.zeros((64, 128, 3), np.uint8), (64, 32), 20, (255, 255, 255), -1)
    with av.open(str(path := tmp_path / f'wide.{suffix}'), 'w') as output:
        stream = output.add_stream('libx264', 10, width=96, height=64)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        for _ in range(3):
            output.mux(
                stream.encode(av.VideoFrame.from_ndarray(cv2.resize(disc, (96, 64)), 'bgr24'))
            )
        output.mux(stream.encode())
    with open_frames(path) as listed:
        for image in next(read_frames(path)).left(), listed[2].left():
            assert image.shape == disc.shape
            assert cv2.absdiff(image, disc).mean() < 5
