"""What each tool's exporter writes beyond plain points."""

import math

import numpy as np
import pytest
import tifffile
from data.annotation_samples import DOTS, SAMPLES, coco, labelme, picture, put

from mesa_vision.data.dotted import read_dotted
from mesa_vision.errors import InputError


@pytest.fixture
def folder(tmp_path):
    put(tmp_path, 'b.png', picture())
    return put(tmp_path, 'a.png', picture()).parent


def dots(folder, **options):
    images = read_dotted(folder, **options)
    return [None if image.dots is None else image.dots.round(2).tolist() for image in images]


def cvat_video(folder, names, frame, meta='<start_frame>0</start_frame><stop_frame>3</stop_frame>'):
    for name in names:
        put(folder, name, picture())
    shapes = (
        f'<points frame="{frame}" outside="0" points="3.5,4.5"/>'
        f'<points frame="{frame + 1}" outside="1" points="3.5,4.5"/>'
    )
    track = f'<meta><task>{meta}</task></meta><track label="car">{shapes}</track>'
    put(folder, 'annotations.xml', f'<annotations>{track}</annotations>')


@pytest.mark.parametrize(
    ('name', 'first'),
    [('images/frame_{:06}.PNG', 0), ('frame_{:06}.png', 1), ('{0:06}_at_17{0}00.png', 0)],
)
def test_cvat_frames_go_in_order_and_a_closing_copy_labels_nothing(tmp_path, name, first):
    cvat_video(tmp_path, [name.format(first + k) for k in range(4)], frame=1)
    assert dots(tmp_path) == [None, [[3, 4]], None, None]


@pytest.mark.parametrize(('images', 'index'), [(3, 1), (10, 4)], ids=['task', 'whole video'])
def test_a_cvat_task_may_skip_frames(tmp_path, images, index):
    meta = '<start_frame>2</start_frame><stop_frame>6</stop_frame>'
    meta += '<frame_filter>step=2</frame_filter>'
    cvat_video(tmp_path, [f'{k}.png' for k in range(images)], 4, meta)
    assert dots(tmp_path).index([[3, 4]]) == index


@pytest.mark.parametrize(
    ('meta', 'message'),
    [
        ('<stop_frame>9</stop_frame>', 'a video of 10 frames, but there are 2 images'),
        ('<original_size><width>80</width><height>60</height></original_size>', 'image of 80×60'),
    ],
)
def test_the_images_must_be_those_of_the_cvat_video(tmp_path, meta, message):
    cvat_video(tmp_path, ['0.png', '1.png'], 0, meta)
    with pytest.raises(InputError, match=message):
        read_dotted(tmp_path)


def test_an_image_that_is_only_listed_is_named(folder, caplog):
    document = coco(lambda x, y: {'bbox': [x, y, 1, 1]})
    document['images'].append({'id': 8, 'file_name': 'b.png'})
    document['annotations'].append({'image_id': 7, 'iscrowd': 1})
    put(folder, 'coco.json', document)
    assert dots(folder) == [DOTS, []]
    assert 'remove those not yet dotted: b.png' in caplog.text
    assert 'crowds are not counted, as their numbers are not given: a.png' in caplog.text


def test_an_image_with_boxes_alone_is_not_empty(folder, caplog):
    shapes = '<image name="b.png"><box label="cell" xtl="1" ytl="1" xbr="9" ybr="9"/></image>'
    put(folder, 'cvat.xml', SAMPLES['cvat'][1].replace('</image>', f'</image>{shapes}'))
    assert dots(folder) == [DOTS, None]
    assert 'cvat.xml: only points count' in caplog.text


def test_dots_for_another_image_are_not_given_to_the_only_one(tmp_path):
    put(tmp_path, 'a.png', picture())
    put(tmp_path, 'annotations.json', labelme([('cell', 'point', [[3, 3]])], 'other.png'))
    with pytest.raises(InputError, match='belong to no image'):
        read_dotted(tmp_path)


def keypoint(x, **fields):
    return {'x': x, 'y': 15, 'width': 0.3, **fields}


def test_label_studio_min_takes_the_latest_annotation_of_each_finished_task(folder):
    rows = [
        {'img': '/upload/a.png', 'annotation_id': 2, 'kp': [keypoint(11.25), keypoint(21.25)]},
        {'img': '/upload/a.png', 'annotation_id': 1, 'kp': [keypoint(50)]},
        {'img': '/upload/b.png', 'annotation_id': None},
    ]
    rows[0]['names'] = [keypoint(11.25, labels=['cell']), keypoint(21.25, labels=['dust'])]
    put(folder, 'export.json', rows)
    assert dots(folder) == [[[4, 4], [8, 4]], None]
    assert dots(folder, label='dust') == [[[8, 4]], None]


def label_studio(folder, *results):
    size = {'original_width': 40, 'original_height': 30}
    annotations = [{'result': [size | result for result in results]}]
    put(folder, 'export.json', [{'data': {'image': '/upload/a.png'}, 'annotations': annotations}])


def test_a_label_studio_box_turns_about_its_corner(folder):
    label_studio(folder, {'value': {'x': 50, 'y': 10, 'width': 50, 'height': 40, 'rotation': 90}})
    assert dots(folder)[0] == [[20 - 6 - 0.5, 3 + 10 - 0.5]]


@pytest.mark.parametrize(
    ('results', 'message'),
    [
        ([{'value': {'format': 'rle', 'rle': [0, 1], 'brushlabels': ['p']}}], 'brush labels'),
        ([{'value': {'choices': ['Kitchen']}}], 'holds no shapes'),
        ([{'value': keypoint(5), 'item_index': k} for k in (0, 1)], 'several images'),
    ],
)
def test_label_studio_tasks_that_are_not_dots(folder, results, message):
    label_studio(folder, *results)
    with pytest.raises(InputError, match=message):
        read_dotted(folder)


def outline(x, y, corners):
    turns = (2 * math.pi * k / corners for k in range(corners))
    return [value for t in turns for value in (x + 0.04 * math.cos(t), y + 0.05 * math.sin(t))]


@pytest.mark.parametrize(
    ('row', 'description'),
    [
        (lambda x, y: [x, y, 0.1, 0.1, 0.87], ''),
        (lambda x, y: outline(x, y, 4), ''),
        (lambda x, y: outline(x, y, 8), ''),
        (lambda x, y: [*outline(x, y, 6), 0.87], ''),
        (lambda x, y: [x, y, 0.1, 0.1, x + 0.02, y, 2], ''),
        (lambda x, y: [x, y, 0.1, 0.1, x + 0.02, y, 1, 0, 0, 0], ''),
        (lambda x, y: [x, y, 0.1, 0.1, x + 0.02, y], 'kpt_shape: [1, 2]'),
    ],
    ids=['scored', 'oriented', 'polygon', 'scored polygon', 'pose', 'hidden pose', 'plain pose'],
)
def test_each_yolo_row_is_one_object(folder, row, description):
    rows = ([0, *row((x + 0.5) / 40, (y + 0.5) / 30)] for x, y in DOTS)
    put(folder, 'labels/a.txt', '\n'.join(' '.join(map(str, values)) for values in rows))
    if description:
        put(folder, 'data.yaml', description)
    assert dots(folder)[0] == DOTS


def test_yolo_rows_that_can_be_read_in_two_ways_are_refused(folder):
    put(folder, 'a.txt', '0 0.5 0.5 0.1 0.1 0.51 0.5\n')
    with pytest.raises(InputError, match='polygons or keypoints'):
        read_dotted(folder)


@pytest.mark.parametrize(
    ('header', 'pixel', 'factor'),
    [
        (' ,Area,X,Y', 0.65, 0.65),
        (' ,Area,X,Y', 2, 2),
        (' ,Area,X,Y', 1 / 300, 1 / 300),
        (' ,Area,X,Y', 1 / 300, 1),
        (' ,Area,X,Y', 0.95, 1),
        (' ,Area,X,Y', 2, 1),
        ('id,area,x,y', 2, 1),
    ],
)
def test_imagej_measures_in_the_unit_of_the_tiff_unless_it_was_removed(
    tmp_path, header, pixel, factor
):
    scale = {'resolution': (1 / pixel, 1 / pixel), 'metadata': {'unit': 'micron'}}
    tifffile.imwrite(tmp_path / 'a.tif', picture(), imagej=True, **scale)
    rows = ''.join(f'1,0,{x * factor:.3f},{y * factor:.3f}\n' for x, y in DOTS)
    put(tmp_path, 'a.csv', f'{header}\n{rows}')
    np.testing.assert_allclose(dots(tmp_path)[0], DOTS, atol=0.15)


@pytest.mark.parametrize(
    ('name', 'content', 'message'),
    [
        ('poses.csv', 'image,x,y,yaw\na.png,1.5,2,0.1\nb.png,2.5,2,0.2\n', "the column 'yaw'"),
        ('log.csv', 'image,stamp,x,y\na.png,0,1.5,2\nb.png,1,2.5,2\n', "the column 'stamp'"),
        ('a.csv', 't,x,y,theta\n0,1.5,2,0.1\n1,2.5,2,0.2\n', "the column 'theta'"),
        ('stage.csv', 'image,x,y\n' + ''.join(f'{n}.png,5,5\n' for n in 'abcde'), 'one row for'),
        ('a.csv', 'x,y\n0.25,0.5\n0.75,1\n', 'fractions of the image'),
        ('a.csv', 'x,y,w,h\n0.25,0.5,0.1,0.1\n', 'fractions of the image'),
        ('all.csv', 'cell,3,4,a.png,80,60\n', 'image of 80×60'),
    ],
)
def test_tables_that_do_not_give_objects_in_pixels(folder, name, content, message):
    put(folder, name, content)
    with pytest.raises(InputError, match=message):
        read_dotted(folder)


def test_poses_beside_the_dots_are_left_alone(folder):
    put(folder, *SAMPLES['native'])
    put(folder, 'poses.csv', 'image,x,y,yaw\na.png,1.5,2,0.1\nb.png,2.5,2,0.2\n')
    assert dots(folder) == [DOTS, None]


def test_corrections_beside_the_pictures_do_not_hide_the_other_dots(tmp_path):
    for name in 'ab':
        put(tmp_path, f'images/{name}.png', picture())
        put(tmp_path, f'labels/{name}.txt', SAMPLES['yolo'][1])
    put(tmp_path, 'images/a.csv', 'x,y,replaces other files\n7,7\n')
    assert dots(tmp_path / 'images') == [[[7, 7]], DOTS]
