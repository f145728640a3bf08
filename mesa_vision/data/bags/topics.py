"""Which of a bag's topics are the left and the right camera."""

from __future__ import annotations

import posixpath
from collections.abc import Collection

from mesa_vision.errors import InputError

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


def choose_topics(
    pictures: Collection[str], depths: Collection[str], left: str | None, right: str | None
) -> tuple[str, str | None]:
    """The left topic, and the right one if there is one. `left` and `right` are the user's."""
    right = _find(right, pictures, depths) if right else None
    left = _find(left, pictures, depths) if left else _only_camera(pictures, depths, right)
    if left == right:
        raise InputError(f'{left} cannot be both the left and the right topic')
    return left, right or _partner(left, pictures)


def find_topic(name: str, topics: Collection[str]) -> str:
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


def half_info_topics(image_topic: str, side: str) -> list[str]:
    """Where the CameraInfo of one half of a side-by-side picture may be."""
    namespace = posixpath.dirname(_base(image_topic))
    before, found, after = namespace.rpartition('stereo')
    homes = [posixpath.join(namespace, side), *([before + side + after] if found else [])]
    return [posixpath.join(home, 'camera_info') for home in homes]


def _find(name: str, pictures: Collection[str], depths: Collection[str]) -> str:
    topic = find_topic(name, [*pictures, *depths])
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
        return min(lefts, key=lambda topic: (_partner(topic, pictures) is None, rank(topic)))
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


def rank(topic: str) -> tuple[bool, int, int]:
    """Sort by this, and the best form of a camera's image comes first."""
    form = posixpath.basename(_base(topic))
    transport = _TRANSPORTS.index(topic.removeprefix(_base(topic)))
    unread = _TRANSPORTS[transport] == '/zstd'
    return unread, _FORMS.index(form) if form in _FORMS else len(_FORMS), transport


def _offer(pictures: Collection[str]) -> str:
    return f'; its pictures are on {", ".join(sorted(pictures))}' if pictures else ''
