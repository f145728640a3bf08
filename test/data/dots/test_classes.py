"""Classes and box sizes, from the files of all tools to the frames that training takes."""

import shutil

import numpy as np
import pytest
from data.annotation_samples import DOTS, ROWS, SAMPLES, labelme, picture, put

from mesa_vision.data.dots.marks import Notes
from mesa_vision.data.dots.native import holds_only_dots, write_dots
from mesa_vision.data.dotted import read_dotted, read_training
from mesa_vision.errors import InputError


@pytest.fixture
def folder(tmp_path):
    for name in 'ab':
        put(tmp_path / 'data', f'{name}.png', picture())
    return tmp_path / 'data'


def counts(folder, *classes, **options):
    return [list(map(image.count_of, classes)) for image in read_dotted(folder, **options)]


def put_boxes(folder):
    shapes = [(c, 'rectangle', [[x - 1, y - 1], [x + 2, y + 2]]) for x, y, c in ROWS]
    for name in 'ab':
        put(folder, f'{name}.json', labelme(shapes, f'{name}.png'))


_CVAT = '<annotations><image name="a.png"><ellipse label="c" cx="9" cy="9" rx="4" ry="2"/></image>'
_STUDIO = {'x': 50, 'y': 20, 'width': 20, 'height': 10, 'rotation': 90}
_STUDIO = {'value': _STUDIO, 'original_width': 40, 'original_height': 30}
_VIA = {'shape_attributes': {'name': 'circle', 'cx': 9, 'cy': 9, 'r': 3}}


@pytest.mark.parametrize(
    ('file', 'size'),
    [
        (SAMPLES['labelme boxes'], (3, 3)),
        (SAMPLES['pascal voc'], (5, 3)),
        (SAMPLES['makesense boxes'], (5, 3)),
        (SAMPLES['edges'], (5, 3)),
        (SAMPLES['coco boxes'], (3, 5)),
        (SAMPLES['centres and sizes'], (9, 9)),
        (SAMPLES['yolo'], (4, 3)),
        (('a.json', labelme([('c', 'circle', [[9, 9], [12, 13]])])), (10, 10)),
        (('a.xml', _CVAT + '</annotations>'), (8, 4)),
        (('a.json', {'data': {'image': 'a.png'}, 'annotations': [{'result': [_STUDIO]}]}), (3, 8)),
        (('a.json', {'a': {'filename': 'a.png', 'regions': [_VIA]}}), (6, 6)),
        (('a.csv', 'x,y,width,height\n0,0,40,30\n'), (40, 30)),
        (SAMPLES['points and image size'], None),
        (SAMPLES['native'], None),
    ],
)
def test_boxes_give_their_sizes_in_pixels(folder, file, size):
    put(folder, *file)
    sizes = read_dotted(folder)[0].sizes
    assert sizes is None if size is None else np.allclose(sizes, size)


def test_labels_and_sizes_are_read_as_they_were_written(folder):
    labels, sizes = ['=1+1', 'Stuhl; "alt"', '=1+1'], [[4, 5.5], [np.nan] * 2, [1, 2]]
    write_dots(folder / 'a.csv', DOTS, Notes(classes=frozenset(labels)), labels=labels, sizes=sizes)
    image = read_dotted(folder)[0]
    assert (image.dots.tolist(), image.labels) == (DOTS, tuple(labels))
    assert image.finished == set(labels)
    assert np.array_equal(image.sizes, sizes, equal_nan=True)
    assert holds_only_dots(folder / 'a.csv')
    assert not holds_only_dots(put(folder, 'b.csv', 'x,y,label,remark\n1,2,cup,chipped\n'))


def test_a_dropped_dot_takes_its_label_and_size_with_it(folder):
    dots = [[500, 5], *([x, 5] for x in range(20))]
    write_dots(folder / 'a.csv', dots, labels=['far'] + ['near'] * 20, sizes=np.add(dots, 1))
    image = read_dotted(folder)[0]
    assert image.labels == ('near',) * 20
    assert np.array_equal(image.sizes, image.dots + 1)


def test_several_labels_pick_several_classes_under_their_own_spelling(folder):
    put(folder, 'a.csv', 'x,y,label\n1,2,cup\n3,4,chair\n5,6,Cup\n7,8,plant\n')
    assert read_dotted(folder)[0].labels == ('cup', 'chair', 'cup', 'plant')
    assert read_dotted(folder, label=['CUP', 'plant'])[0].labels == ('CUP', 'CUP', 'plant')
    with pytest.raises(InputError, match="no dot has the label 'plnt'"):
        read_training([folder], label=['cup', 'plnt'])


def test_labels_that_number_the_objects_are_no_classes(folder):
    put(folder, 'a.csv', 'x,y,label\n' + ''.join(f'{k},5,cell {k}\n' for k in range(9)))
    image = read_dotted(folder)[0]
    assert (len(image.dots), image.labels) == (9, None)


def test_a_class_that_is_added_later_is_not_taken_as_absent_from_earlier_frames(folder, caplog):
    put(folder, 'a.csv', 'x,y\n1,2\n')
    notes = Notes(classes=frozenset({'cup'}))
    write_dots(folder / 'b.csv', DOTS, notes, labels=['cup', 'cup', 'chair'])
    assert counts(folder, 'object', 'cup', 'chair') == [[1, None, None], [None, 2, None]]
    assert read_dotted(folder)[1].draft_labels == ('chair',)
    assert 'whose dots are not used: b.png' in caplog.text
    assert [
        image.dots for image in read_dotted(folder, label=['new', 'newer'], required=False)
    ] == [None] * 2


def test_dots_without_a_class_take_the_only_one(folder):
    put(folder, 'a.csv', 'x,y\n1,2\n')
    assert read_dotted(folder)[0].labels is None
    assert read_dotted(folder, label='pear')[0].labels == ('pear',)
    put(folder, 'b.csv', 'x,y,label\n1,2,pear\n')
    assert [(each.labels, each.finished) for each in read_dotted(folder)] == [(('pear',), None)] * 2


def test_a_correction_leaves_the_other_pictures_their_boxes(folder):
    put_boxes(folder)
    write_dots(folder / 'a.csv', [[7, 7]], Notes(overrides=True), labels=['dust'])
    assert counts(folder, 'cell', 'dust') == [[0, 1], [2, 1]]


@pytest.mark.parametrize('released', [False, True])
def test_a_correction_of_one_class_leaves_the_others_their_dots(folder, released):
    put_boxes(folder)
    dots = [DOTS[0], [7, 7], [20, 20]]
    if released:
        write_dots(folder / 'a.csv', dots, Notes(overrides=True))
    else:
        notes = Notes(overrides=True, classes=frozenset({'cell'}))
        write_dots(folder / 'a.csv', dots, notes, labels=['cell'] * 3)
    assert counts(folder, 'cell', 'dust') == [[3, 1], [2, 1]]
    assert read_dotted(folder, label='cell')[0].dots.tolist() == dots
    assert read_dotted(folder, label='dust')[0].dots.tolist() == DOTS[2:]


def test_a_correction_whose_class_nothing_shows_counts_for_no_named_class(folder, caplog):
    put_boxes(folder)
    write_dots(folder / 'a.csv', [[20, 9]], Notes(overrides=True))
    assert counts(folder, 'dust', label='dust') == [[None], [1]]
    assert "dots without a class count as 'object': a.csv" in caplog.text


def test_each_class_may_have_a_file_of_its_own(folder):
    put(folder, 'cups.csv', 'image,x,y,label\na.png,1,2,cup\n')
    put(folder, 'chairs.csv', 'image,x,y,label\na.png,3,4,chair\na.png,5,6,chair\n')
    assert counts(folder, 'cup', 'chair')[0] == [1, 2]


def test_a_folder_teaches_only_the_classes_that_it_has(tmp_path):
    for name, rows in {'one': '1,2,Cup\n3,4,chair\n', 'two': '1,2,cup\n', 'bare': ''}.items():
        put(tmp_path / name, 'a.png', picture())
        put(tmp_path / name, 'a.csv', f'x,y,label\n{rows}')
    taught, _ = read_training([tmp_path / name for name in ('one', 'two', 'bare')])
    found = [(image.count_of('Cup'), image.count_of('chair')) for (image,) in taught]
    assert found == [(1, 1), (1, None), (0, 0)]


@pytest.mark.parametrize(
    'rows',
    ['7,a.png,12,,\n8,b.png,0,,\n', '7,a.png,12,3,4\n8,b.png,5,6,7\n', '7,a.png,gull,,\n'],
)
def test_a_table_of_totals_is_not_taken_for_dots(folder, rows):
    put(folder, 'survey.csv', f'survey id,image,bird,x,y\n{rows}')
    with pytest.raises(InputError, match=r'survey\.csv: seems to hold totals'):
        read_dotted(folder)
    put(folder, 'survey.csv', 'survey id,image,bird,x,y\n7,a.png,1,3,4\n8,b.png,0,,\n')
    assert counts(folder, 'object') == [[1], [0]]


def test_one_dot_may_lie_in_the_first_pixel_but_not_one_in_each_image(folder):
    write_dots(folder / 'a.csv', [[0.3, 0.4]])
    assert read_dotted(folder)[0].dots.tolist() == [[0.3, 0.4]]
    write_dots(folder / 'b.csv', [[0.6, 0.1]])
    with pytest.raises(InputError, match='fractions'):
        read_dotted(folder)


@pytest.mark.parametrize('given', ['export/data.yaml', 'flat.zip', 'nested.zip'])
def test_an_export_is_read_from_its_zip_or_its_description(tmp_path, given):
    export = tmp_path / 'export'
    put(export, 'data.yaml', "train: ../train/images\nnc: 2\nnames: ['cell', 'dust']\n")
    for split in 'train', 'valid':
        put(export, f'{split}/images/a.png', picture())
        put(export / split, *SAMPLES['yolo'])
    shutil.make_archive(tmp_path / 'flat', 'zip', export)
    shutil.make_archive(tmp_path / 'nested', 'zip', tmp_path, 'export')
    ([[taught]], [[checked]]) = read_training([tmp_path / given])
    assert taught.labels == checked.labels == ('cell', 'cell', 'dust')
    assert taught.frame.left().shape == (30, 40)


def test_a_zip_that_is_cut_short_is_named(tmp_path):
    with pytest.raises(InputError, match=r'export\.zip: cannot be unpacked'):
        read_dotted(put(tmp_path, 'export.zip', b'PK\3\4 and no more'))


def test_training_refuses_dots_that_may_be_of_any_of_several_classes(folder, tmp_path):
    put(folder, 'a.csv', 'x,y,label\n1,2,red\n3,4,blue\n')
    plain = put(tmp_path, 'plain/a.png', picture()).parent
    put(plain, 'a.csv', 'x,y\n1,2\n')
    for data, validation in ([folder, plain], []), ([folder], [plain]):
        with pytest.raises(InputError, match='plain: has dots without a class'):
            read_training(data, validation)
    assert read_training([folder, plain], label='red')[0][1][0].labels == ('red',)

    put(plain, 'a.csv', 'x,y,label\n1,2,red\n')
    assert read_training([folder], [plain])[1][0][0].count_of('blue') is None
    put(folder, 'b.csv', 'x,y\n1,2\n')
    with pytest.raises(InputError, match=r'b\.csv: has dots without a class'):
        read_training([folder])
