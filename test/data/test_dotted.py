import shutil

import numpy as np
import pytest
from data.annotation_samples import (
    DOTS,
    SAMPLES,
    SIZE,
    WITH_CLASSES,
    cell_counter,
    cells,
    dot_image,
    labelme,
    lines,
    mat,
    picture,
    put,
)
from PIL import Image

from mesa_vision.data.dotted import check_dots, read_dotted
from mesa_vision.errors import InputError


@pytest.fixture
def folder(tmp_path):
    return put(tmp_path / 'data', 'a.png', picture()).parent


def dots_of(folder, **options):
    return read_dotted(folder, **options)[0].dots.round(6).tolist()


def counts(folder):
    return {d.frame.name: None if d.dots is None else len(d.dots) for d in read_dotted(folder)}


@pytest.mark.parametrize('tool', SAMPLES)
def test_every_tool_gives_the_same_dots(folder, tool):
    put(folder, *SAMPLES[tool])
    assert dots_of(folder) == DOTS


@pytest.mark.parametrize('tool', WITH_CLASSES)
def test_label_picks_one_class(folder, tool):
    put(folder, *SAMPLES[tool])
    assert dots_of(folder, label='Cell') == DOTS[:2]
    with pytest.raises(InputError, match=r"no dot has the label 'cel'.*'cell', 'dust'"):
        read_dotted(folder, label='cel')
    assert read_dotted(folder)[0].labels == ('cell', 'cell', 'dust')


@pytest.mark.parametrize(
    'names', [('classes.txt', 'cell\ndust\n'), ('data.yaml', 'names: {0: cell, 1: dust}')]
)
def test_yolo_classes_go_by_number_or_name(folder, names):
    put(folder, *SAMPLES['yolo'])
    put(folder, *names)
    assert dots_of(folder, label='dust') == dots_of(folder, label='1') == DOTS[2:]


def test_positions_keep_their_fractions(folder):
    put(folder, 'a.csv', 'x,y\n3.25,4.125\n')
    assert dots_of(folder) == [[3.25, 4.125]]


def test_matlab_counts_from_one(folder):
    put(folder, 'GT_a.mat', mat(image_info=cells({'location': [[1, 1], SIZE]})))
    assert dots_of(folder) == [[0, 0], [39, 29]]


def test_the_same_dot_twice_is_a_warning_that_names_the_file(folder, caplog):
    put(folder, 'a.csv', 'x,y\n3,4\n5,6\n3,4\n')
    assert len(dots_of(folder)) == 3
    assert 'a.csv: 1 duplicate' in caplog.text


@pytest.mark.parametrize('empty', [('a.csv', ''), ('a.csv', 'x,y\n'), ('a.txt', '\n')])
def test_an_empty_file_is_no_objects_and_a_missing_one_is_not_labelled(folder, empty, caplog):
    put(folder, *empty)
    put(folder, 'b.png', picture())
    assert counts(folder) == {'a.png': 0, 'b.png': None}
    assert '1 of 2 images are not labelled: b.png' in caplog.text


@pytest.mark.parametrize('summary', ['Total,,48,49\n', '4,Mean,16,16\n5,SD,9,9\n6,Min,3,4\n'])
def test_summary_rows_are_not_dots(folder, summary):
    put(folder, 'a.csv', lines(' ,Label,X,Y\n', '1,,{x},{y}') + summary)
    assert dots_of(folder) == DOTS


def test_one_table_says_no_objects_with_an_empty_position(folder, caplog):
    for name in 'b.png', 'c.png':
        put(folder, name, picture())
    put(folder, 'dots.csv', 'Photo;X;Y\na.png;1;2\nb.png;;\nelsewhere.png;3;4\n')
    assert counts(folder) == {'a.png': 1, 'b.png': 0, 'c.png': None}
    assert 'not here: elsewhere.png' in caplog.text


@pytest.mark.parametrize(
    'stack',
    [
        ('a.xml', cell_counter(slices=(1, 1, 2))),
        ('a.csv', 'index,axis-0,axis-1,axis-2\n0,1,5,5\n1,2,6,6\n'),
        ('a.csv', ' ,X,Y,Slice\n1,5,5,1\n2,6,6,2\n'),
        ('a.csv', ' ,X,Y,Frame\n1,5,5,1\n2,6,6,2\n'),
    ],
)
def test_a_stack_is_not_flattened(folder, stack):
    put(folder, *stack)
    with pytest.raises(InputError, match='on 2 slices'):
        read_dotted(folder)


def test_a_class_on_one_slice_of_a_stack_can_be_picked(folder):
    put(folder, 'a.xml', cell_counter(slices=(1, 1, 2)))
    assert dots_of(folder, label='cell') == DOTS[:2]


def test_dots_belong_to_the_image_as_displayed(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(picture()).save(tmp_path / 'a.jpg', exif=exif)
    put(tmp_path, 'a.csv', 'x,y\n29,39\n')
    assert dots_of(tmp_path) == [[29, 39]]
    (tmp_path / 'a.csv').unlink()
    put(tmp_path, *SAMPLES['labelme'])
    with pytest.raises(InputError, match=r'of 40×30, but a.jpg is 30×40 as displayed'):
        read_dotted(tmp_path)


def test_dots_just_outside_move_to_the_edge():
    assert check_dots([[-2, 5], [41, 30], [7, 7]], SIZE, 'a').tolist() == [[0, 5], [39, 29], [7, 7]]


def test_a_rare_dot_far_outside_is_dropped(caplog):
    assert len(check_dots([[5, 5]] * 20 + [[500, 5]], SIZE, 'a.csv')) == 20
    assert 'a.csv: left out 1' in caplog.text


@pytest.mark.parametrize(
    ('dots', 'message'),
    [
        ([[4, 3], [20, 38], [25, 37]], r'swapped \(they would fit then\)'),
        (np.multiply(DOTS, 4), 'resized'),
        ([[1, np.nan]], 'finite'),
        ([1, 2], r'\(n, 2\)'),
        ([[1, 2], [3]], r'\(n, 2\)'),
    ],
)
def test_dots_that_cannot_be_right(dots, message):
    with pytest.raises(InputError, match=f'a.csv: .*{message}'):
        check_dots(dots, SIZE, 'a.csv')


def test_other_files_in_the_folder_are_left_alone(folder, caplog):
    put(folder, *SAMPLES['napari'])
    others = {
        'labels.csv': 'image,category\na.png,Kitchen\n',
        'counts.csv': 'image,stamp,count\na.png,,3\n',
        'scores.json': {'mae': 1},
        'regions.json': {'door': [0, 0, 5, 5]},
        'a.txt': 'A picture of cells',
        'a.png.aux.xml': '<PAMDataset/>',
        'notes.txt': 'x and y are in pixels'.encode('utf-16'),
        'perspective.mat': mat(pMapN=np.ones((30, 40))),
        'mask.png': dot_image(),
        'a_mask.png': dot_image(),
        'a_dots.png': picture(),
        'Thumbs.db': b'\xd0\xcf',
        '.DS_Store': b'\0',
        '._a.png': b'\0',
    }
    for name, content in others.items():
        put(folder, name, content)
    assert counts(folder) == {'a.png': 3}
    assert not caplog.text


def test_regions_drawn_on_an_undotted_image_do_not_label_it(folder):
    put(folder, *SAMPLES['native'])
    put(folder, 'b.png', picture())
    put(folder, 'regions.json', labelme([('door', 'rectangle', [[1, 1], [9, 9]])], 'b.png'))
    assert counts(folder) == {'a.png': 3, 'b.png': None}


def test_two_files_must_agree(folder):
    put(folder, *SAMPLES['cvat'])
    put(folder, *SAMPLES['native'])
    assert dots_of(folder) == DOTS
    put(folder, 'a.csv', 'x,y\n1,1\n')
    with pytest.raises(InputError, match=r'a.csv and .*annotations.xml give different dots'):
        read_dotted(folder)


@pytest.mark.parametrize(
    ('files', 'message'),
    [
        ({}, 'no image has dots: put a.csv'),
        ({'a.csv': '3,4\n5,6\n'}, "a.csv: no header with the columns x,y; the first line is '3,4'"),
        ({'a.csv': 'x (µm),y (µm)\n3,4\n'}, 'no header'),
        ({'a.csv': 'x,y\n3,\n'}, 'line 2: y is empty'),
        ({'b.csv': 'x,y\n3,4\n'}, 'the dots in b.csv belong to no image'),
        ({'a.ods': b'PK'}, 'save the dots as CSV'),
        ({'a.txt': '0 12 14 3 3\n'}, 'line 1: expected a YOLO box'),
        ({'all.json': '{"images": ['}, 'all.json: damaged JSON'),
        ({'a.csv': 'x,y\n', 'a.jpg': picture()}, 'may be about a.jpg or a.png'),
        ({'a_dots.png': dot_image()[:, :20]}, 'placed on an image of 20×30'),
    ],
)
def test_mistakes_are_named(folder, files, message):
    for name, content in files.items():
        put(folder, name, content)
    with pytest.raises(InputError, match=message):
        read_dotted(folder)


def test_an_unreadable_image_fails_alone(folder):
    for name, content in [SAMPLES['native'], ('b.png', b'broken'), ('b.csv', 'x,y\n1,1\n')]:
        put(folder, name, content)
    good, bad = read_dotted(folder)
    assert good.frame.left().shape == (30, 40)
    with pytest.raises(InputError, match=r'b\.png'):
        bad.frame.left()


@pytest.mark.parametrize(
    ('image', 'dots', 'data'),
    [
        ('images/a.png', 'labels/a.csv', '.'),
        ('images/a.png', 'labels/a.csv', 'images'),
        ('images/train/a.png', 'labels/train/a.csv', 'images/train'),
        ('cells/a.png', 'dots/a.csv', '.'),
        ('Train/a.png', 'TrainDotted/a.csv', 'Train'),
        ('left/a.png', 'left/a.csv', '.'),
        ('Zelle \u00e4.PNG', 'zelle a\u0308.CSV', '.'),
        ('a.b.png', 'a.b.png.csv', '.'),
    ],
)
def test_layouts(tmp_path, image, dots, data):
    put(tmp_path, image, picture())
    put(tmp_path, dots, 'x,y\n1,2\n')
    assert dots_of(tmp_path / data) == [[1, 2]]


def test_a_folder_does_not_take_the_dots_of_its_neighbour(folder):
    put(folder.parent, 'a.csv', 'x,y\n1,2\n')
    put(folder.parent, 'other_dots/a.csv', 'x,y\n1,2\n')
    with pytest.raises(InputError, match='no image has dots'):
        read_dotted(folder)


def test_frames_are_matched_by_number_within_their_clip(tmp_path):
    for clip in 0, 1:
        frames = cells(*({'loc': np.arange(3.0 * n).reshape(n, 3) + 1} for n in (0, 1, 2 + clip)))
        put(tmp_path, f'vid_00{clip}_frame_full.mat', mat(fgt={'frame': frames}))
    names = 'vid_000_f001.png', 'vid_000_f002.png', 'vid_001_f003.png', 'vid_002_f003.png'
    for name in names:
        put(tmp_path, name, picture())
    assert counts(tmp_path) == dict(zip(names, (0, 1, 3, None)))


@pytest.mark.parametrize(
    ('name', 'images', 'fewest', 'most'),
    [
        ('vgg_cells', 200, 74, 317),
        ('mbm', 44, 65, 195),
        ('mall', 1000, 13, 53),
        ('mall/frames', 1000, 13, 53),
        ('ucsd_dots', 1, 17, 17),
    ],
)
def test_public_sets(public_data, name, images, fewest, most):
    found = list(counts(public_data / name).values())
    assert (len(found), min(found), max(found)) == (images, fewest, most)
    assert name != 'vgg_cells' or sum(found) == 35192


def test_copies_of_part_of_a_public_set(public_data, tmp_path):
    from scipy.io import loadmat

    mall = loadmat(public_data / 'mall/mall_gt.mat')['count'].ravel()
    copies = {
        'mall': ['mall_gt.mat', 'frames/seq_000009.jpg', 'frames/seq_000801.jpg'],
        'vgg_cells': ['001cell.png', '001dots.png', '002cell.png', '003dots.png'],
        'mbm': ['BM_GRAZ_HE_0001_01_000.png', 'BM_GRAZ_HE_0001_01_dots_000.png'],
    }
    expected = {'mall': [mall[8], mall[800]], 'vgg_cells': [135, None], 'mbm': [167]}
    for name, files in copies.items():
        (tmp_path / name).mkdir()
        for file in files:
            shutil.copy(public_data / name / file, tmp_path / name)
        assert list(counts(tmp_path / name).values()) == expected[name]


def test_a_class_is_picked_however_it_was_typed(folder):
    put(folder, 'a.csv', 'x,y,label\n1,2,red cell\n3,4,Red  cell.\n5,6,dust\n')
    assert dots_of(folder, label='red cell') == [[1, 2], [3, 4]]
