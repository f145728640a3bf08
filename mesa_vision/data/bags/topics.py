"""Which of a bag's topics are the left and the right camera."""

from __future__ import annotations

import posixpath
from collections.abc import Collection

from mesa_vision.errors import InputError

# The forms in which image_proc offers one camera's image, the best first.
_FORMS = ('image_raw', 'image', 'image_color', 'image_mono', 'image_rect_color', 'image_rect')
_SIDES = (
    ('left', 'right'),
    ('Left', 'Right'),
    ('cam0', 'cam1'),  # Kalibr
    ('infra1', 'infra2'),  # RealSense
    ('fisheye1', 'fisheye2'),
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


def info_topic(image_topic: str) -> str:
    """Where image_transport expects the CameraInfo of an image topic."""
    return posixpath.join(posixpath.dirname(_base(image_topic)), 'camera_info')


def _find(name: str, pictures: Collection[str], depths: Collection[str]) -> str:
    for wanted in name.strip('/'), f'{name.strip("/")}/compressed':
        for topic in *pictures, *depths:
            if topic.lstrip('/') != wanted:
                continue
            if topic in depths:
                raise InputError(f'{topic} holds depth images, not pictures{_offer(pictures)}')
            return topic
    raise InputError(f'there are no images on the topic {name}{_offer(pictures)}')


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
        for topic in left, _base(left), f'{left}/compressed':
            before, found, after = topic.rpartition(mine)
            for partner in before + theirs + after, topic.replace(mine, theirs):
                if found and partner in pictures:
                    return partner
    return None


def _base(topic: str) -> str:
    return topic.removesuffix('/compressed')


def _camera(topic: str) -> str:
    namespace, form = posixpath.split(_base(topic))
    return namespace if form in _FORMS else _base(topic)


def _rank(topic: str) -> tuple[int, bool]:
    form = posixpath.basename(_base(topic))
    return _FORMS.index(form) if form in _FORMS else len(_FORMS), topic != _base(topic)


def _offer(pictures: Collection[str]) -> str:
    return f'; its pictures are on {", ".join(sorted(pictures))}' if pictures else ''
