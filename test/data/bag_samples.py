"""Small bags of every kind."""

import numpy as np
from camera_messages import raw
from rosbags import rosbag1, rosbag2

from mesa_vision.data.bags.reader import typestore

KINDS = ['ros1', 'ros1 BZ2', 'ros1 LZ4', 'SQLITE3', 'SQLITE3 MESSAGE', 'SQLITE3 FILE']
KINDS += ['MCAP', 'MCAP MESSAGE', 'MCAP FILE', 'MCAP STORAGE']
LEFT, RIGHT = '/cam/left/image_raw', '/cam/right/image_raw'


def picture(number, size=32):
    """Noise, which compression cannot shrink, with its number in the first pixel."""
    pixels = np.random.default_rng(number).integers(0, 255, (size, size), 'u1')
    pixels[0, 0] = number
    return pixels


def stereo(numbers, kind='MCAP', size=32):
    return [
        (topic, raw(picture(n, size), 'mono8', stamp=1 + n / 10, ros1='ros1' in kind))
        for n in numbers
        for topic in (LEFT, RIGHT)
    ]


def record(path, messages, kind='MCAP'):
    """Write (topic, message) or (topic, message, its bytes), 1 ms apart. Return the bag."""
    storage, _, compression = kind.partition(' ')
    store = typestore(storage == 'ros1')
    if storage == 'ros1':
        path = path.with_suffix('.bag')
        writer, serialize = rosbag1.Writer(path), store.serialize_ros1
        writer.chunk_threshold = 100_000
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
        serialize = store.serialize_cdr
        mode = rosbag2.CompressionMode[compression or 'NONE']
        writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for index, (topic, msg, *data) in enumerate(messages):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, msg.__msgtype__, typestore=store)
            stored = data[0] if data else serialize(msg, msg.__msgtype__)
            writer.write(connections[topic], 10**9 + index * 10**6, stored)
    return path


def storage_file(bag):
    return bag if bag.is_file() else next(f for f in bag.iterdir() if f.suffix != '.yaml')
