import pytest

from mesa_vision.data.bags.rig import choose_topics, info_topics
from mesa_vision.errors import InputError


@pytest.mark.parametrize(
    ('left', 'right', 'others'),
    [
        ('/image', None, '/density/overlay'),
        ('/cam/image_raw', None, '/cam/image_rect /cam/image_raw/compressed'),
        ('/s/left/image_raw', '/s/right/image_raw', '/s/left/image_mono /s/right/image_mono'),
        ('/s/left/image_rect', '/s/right/image_rect', '/s/left/image_raw'),
        ('/s/left/image_raw', '/s/right/image_raw/compressed', ''),
        ('/left_arm/left/image', '/left_arm/right/image', ''),
        ('/left/left_image', '/right/right_image', ''),
        ('/cam0/image_raw', '/cam1/image_raw', ''),
        ('/d435/infra1/image_rect_raw', '/d435/infra2/image_rect_raw', ''),
        ('/s/right/image_raw', None, ''),
        (
            '/cam/image_raw',
            None,
            '/cam/image_raw/compressed /cam/image_raw/zstd /cam/image_raw/ffmpeg',
        ),
        ('/cam/image_raw/foxglove', None, '/cam/image_raw/zstd'),
        ('/s/left/image_raw/ffmpeg', '/s/right/image_raw/ffmpeg', ''),
        (
            '/device_0/sensor_0/Infrared_1/image/data',
            '/device_0/sensor_0/Infrared_2/image/data',
            '',
        ),
    ],
)
def test_one_camera_or_one_pair_needs_no_choice(left, right, others):
    pictures = [*others.split(), *filter(None, (right, left))]
    assert choose_topics(pictures, ['/cam/depth'], None, None) == (left, right)


def test_several_cameras_need_a_choice():
    pictures = ['/front/image', '/rear/left/image/compressed', '/rear/right/image/compressed']
    with pytest.raises(InputError, match=r'several cameras.*--left TOPIC.*/front/image, /rear'):
        choose_topics(pictures, [], None, None)
    assert choose_topics(pictures, [], 'front/image', None) == (pictures[0], None)
    assert choose_topics(pictures, [], '/rear/left/image', None) == tuple(pictures[1:])
    assert choose_topics(['/a', '/b'], [], None, '/a') == ('/b', '/a')


@pytest.mark.parametrize(
    ('left', 'right', 'cause'),
    [
        ('/c', None, 'no images on the topic /c; there are some on /a, /b'),
        ('/a', '/a', 'both the left and the right'),
        ('/a', '/depth', '/depth holds depth images'),
    ],
)
def test_a_wrong_choice_is_explained(left, right, cause):
    with pytest.raises(InputError, match=cause):
        choose_topics(['/a', '/b'], ['/depth'], left, right)


def test_camera_info_lies_beside_the_image():
    assert info_topics('/s/left/image_raw/compressed')[0] == '/s/left/camera_info'
    assert info_topics('/image')[0] == '/camera_info'
