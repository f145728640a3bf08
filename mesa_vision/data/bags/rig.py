"""The topics of a bag that make up one camera, as its first messages describe them."""

from __future__ import annotations

import logging
import posixpath
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.depth_messages import Viewpoint, why_unregistered
from mesa_vision.camera.messages import is_depth, video_codec
from mesa_vision.camera.options import FrameOptions
from mesa_vision.camera.pairing import Stream
from mesa_vision.data.bags.reader import VIDEO_TYPES, Bag, header_stamp_ns, parse
from mesa_vision.data.bags.records import Record
from mesa_vision.errors import InputError

log = logging.getLogger(__name__)

_IMAGE_TYPES = ('sensor_msgs/msg/Image', 'sensor_msgs/msg/CompressedImage', *VIDEO_TYPES)
_INFO_TYPE = 'sensor_msgs/msg/CameraInfo'
_SAMPLE = 3
# Other topics of 16UC1 and 32FC1 hold confidences, disparities, temperatures or our densities.
_DEPTH_NAME = re.compile(r'(?!.*(confidence|disparity|density)).*(depth|stereo)', re.IGNORECASE)
# The forms in which one camera's image is offered, and the transports of each, the best first.
_FORMS = (
    *('image_raw', 'image', 'image_color', 'image_mono', 'image_rect_color', 'image_rect'),
    'image_compressed',
)
_TRANSPORTS = ('', '/compressed', '/compressedDepth', '/ffmpeg', '/foxglove', '/zstd')
_SIDES = (
    ('left', 'right'),
    ('Left', 'Right'),
    ('cam0', 'cam1'),  # Kalibr
    ('infra1', 'infra2'),  # RealSense
    ('Infrared_1', 'Infrared_2'),
    ('fisheye1', 'fisheye2'),
    ('Fisheye_1', 'Fisheye_2'),
)
_OUR_OUTPUT = '/density/overlay'


@dataclass
class Info:
    """A CameraInfo topic, and the latest calibration on it for the images of `image_topic`."""

    topic: str
    image_topic: str
    calibration: Calibration | None = None

    def update(self, record: Record) -> None:
        """Take a message. One that holds no calibration changes nothing."""
        with suppress(InputError):
            found = Calibration.from_info(parse(record), self.image_topic)
            self.calibration = found or self.calibration


@dataclass(frozen=True)
class ImageTopic:
    """A topic of images. `stamped` is False where the driver leaves its stamps at zero."""

    name: str
    frame_id: str = ''
    stamped: bool = True
    depth: bool = False
    codec: str | None = None


@dataclass(frozen=True)
class Rig:
    """A camera's images, always with a left topic, and the calibrations of its sides."""

    images: dict[Stream, ImageTopic]
    infos: dict[Stream, Info]
    why_no_depth: str


def find_rig(bag: Bag, options: FrameOptions) -> Rig:
    """The camera that the user chose, or the only one."""
    wanted = [topic for topic, kind in bag.topics.items() if kind in (*_IMAGE_TYPES, _INFO_TYPE)]
    samples = bag.first_records(wanted, _SAMPLE)
    topics = {t: _describe(t, samples[t]) for t in wanted if bag.topics[t] in _IMAGE_TYPES}
    # A driver offers depth as `compressed` too, but that is JPEG and cannot hold it.
    topics = {
        name: topic
        for name, topic in topics.items()
        if not (f'{name}Depth' in topics and (topic.depth or 'depth' in name.split('/')[-3:][0]))
    }

    def info_of(image_topic: str, names: list[str]) -> Info | None:
        name = next((name for name in names if bag.topics.get(name) == _INFO_TYPE), None)
        if name is None:
            return None
        info = Info(name, image_topic)
        for record in reversed(samples[name]):  # It may have been recorded after the first images.
            info.update(record)
        return info

    try:
        chosen = _find_topic(options.depth, topics) if options.depth else None
        depths = [name for name, topic in topics.items() if topic.depth or name == chosen]
        pictures = [name for name in topics if name not in depths]
        left, right = choose_topics(pictures, depths, options.left, options.right)
    except InputError as error:
        raise InputError(f'{bag.path}: {error}') from error
    own_info = {name: info_of(name, info_topics(name)) for name in topics}
    images: dict[Stream, ImageTopic] = {'left': topics[left]}
    infos: dict[Stream, Info | None] = {'left': own_info[left]}
    if options.side_by_side:
        infos['left'] = info_of(left, _half_info_topics(left, 'left'))
        infos['right'] = info_of(left, _half_info_topics(left, 'right'))
    elif right:
        images['right'], infos['right'] = topics[right], own_info[right]

    def viewpoint(name: str, info: Info | None) -> Viewpoint:
        return Viewpoint(name, topics[name].frame_id, info.calibration if info else None)

    stereo, view = bool(right or options.side_by_side), viewpoint(left, infos['left'])
    causes = {
        name: why_unregistered(viewpoint(name, own_info[name]), view, stereo=stereo)
        for name in sorted(depths, key=_rank)
        if _DEPTH_NAME.match(name) and not topics[name].codec
    }
    if not chosen and (registered := [name for name, cause in causes.items() if not cause]):
        # Of two like cameras, take the one whose top namespace the left topic has too.
        own = [name for name in registered if name.split('/')[:2][-1] in left.split('/')]
        chosen = (own or registered)[0]
    why_no_depth = ''
    if chosen:
        images['depth'] = topics[chosen]
    elif causes and not stereo:
        why_no_depth = f'{next(iter(causes.values()))}. If it is registered, give --depth'
        log.warning('%s: %s', bag.path, why_no_depth)
    if (kind := bag.topics[left]) in VIDEO_TYPES and not topics[left].codec:
        raise InputError(f'{bag.path}: the {kind} on {left} is neither H.264 nor H.265')
    return Rig(images, {side: info for side, info in infos.items() if info}, why_no_depth)


def _describe(topic: str, records: list[Record]) -> ImageTopic:
    stamped = len(records) < 2 or any(map(header_stamp_ns, records))
    for record in records:
        with suppress(InputError):
            msg: Any = parse(record)
            frame_id = getattr(msg, 'header', msg).frame_id
            codec = video_codec(msg.format if hasattr(msg, 'format') else msg.encoding)
            return ImageTopic(topic, frame_id, stamped, is_depth(msg, topic), codec)
    return ImageTopic(topic, stamped=stamped)


def choose_topics(
    pictures: Collection[str], depths: Collection[str], left: str | None, right: str | None
) -> tuple[str, str | None]:
    """The left topic, and the right one if there is one. `left` and `right` are the user's."""
    right = _find(right, pictures, depths) if right else None
    left = _find(left, pictures, depths) if left else _only_camera(pictures, depths, right)
    if left == right:
        raise InputError(f'{left} cannot be both the left and the right topic')
    return left, right or _partner(left, pictures)


def _find_topic(name: str, topics: Collection[str]) -> str:
    """The topic that a user means, who may leave out the leading slash and the transport."""
    for transport in _TRANSPORTS:
        for topic in topics:
            if topic.lstrip('/') == name.strip('/') + transport:
                return topic
    offer = f'; there are some on {", ".join(sorted(topics))}' if topics else ''
    raise InputError(f'there are no images on the topic {name}{offer}')


def info_topics(image_topic: str) -> list[str]:
    """Where an image topic's CameraInfo may be: as image_transport and RealSense's SDK put it."""
    namespace = posixpath.dirname(_base(image_topic))
    recorder = [image_topic.removesuffix('image/data') + 'info/camera_info']
    return [posixpath.join(namespace, 'camera_info'), *recorder]


def _half_info_topics(image_topic: str, side: str) -> list[str]:
    """Where the CameraInfo of one half of a side-by-side picture may be."""
    namespace = posixpath.dirname(_base(image_topic))
    before, found, after = namespace.rpartition('stereo')
    homes = [posixpath.join(namespace, side), *([before + side + after] if found else [])]
    return [posixpath.join(home, 'camera_info') for home in homes]


def _find(name: str, pictures: Collection[str], depths: Collection[str]) -> str:
    topic = _find_topic(name, [*pictures, *depths])
    if topic in depths:
        raise InputError(f'{topic} holds depth images, not pictures{_offer(pictures)}')
    return topic


def _only_camera(pictures: Collection[str], depths: Collection[str], right: str | None) -> str:
    rights = {_camera(other) for topic in pictures if (other := _partner(topic, pictures))}
    rights |= {_camera(right)} if right else set()
    lefts = [t for t in pictures if _camera(t) not in rights and not t.endswith(_OUR_OUTPUT)]
    if len({_camera(topic) for topic in lefts}) > 1:
        raise InputError(
            'it has several cameras: choose one with --left TOPIC, and its stereo partner with '
            f'--right TOPIC{_offer(pictures)}'
        )
    if lefts:
        return min(lefts, key=lambda topic: (_partner(topic, pictures) is None, _rank(topic)))
    if pictures:
        raise InputError(f'choose the left camera with --left TOPIC{_offer(pictures)}')
    if depths:
        raise InputError(f'it has depth images only, no pictures: {", ".join(sorted(depths))}')
    raise InputError('it has no Image or CompressedImage messages')


def _partner(left: str, pictures: Collection[str]) -> str | None:
    for mine, theirs in _SIDES:
        for topic in left, *(_base(left) + transport for transport in _TRANSPORTS):
            before, found, after = topic.rpartition(mine)
            for partner in before + theirs + after, topic.replace(mine, theirs):
                if found and partner in pictures:
                    return partner
    return None


def _base(topic: str) -> str:
    base, _, last = topic.rpartition('/')
    return base if f'/{last}' in _TRANSPORTS else topic


def _camera(topic: str) -> str:
    namespace, form = posixpath.split(_base(topic))
    return namespace if form in _FORMS else _base(topic)


def _rank(topic: str) -> tuple[bool, int, int]:
    """Sort by this, and the best form of a camera's image comes first."""
    form = posixpath.basename(_base(topic))
    transport = _TRANSPORTS.index(topic.removeprefix(_base(topic)))
    unread = _TRANSPORTS[transport] == '/zstd'
    return unread, _FORMS.index(form) if form in _FORMS else len(_FORMS), transport


def _offer(pictures: Collection[str]) -> str:
    return f'; its pictures are on {", ".join(sorted(pictures))}' if pictures else ''
