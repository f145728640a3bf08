import pytest
from data.annotation_samples import SAMPLES, picture, put

from mesa_vision.data.dotted import read_dotted, read_training
from mesa_vision.errors import InputError

COUNTS = {'train': 1, 'val': 2, 'test': 3}


def yolo(count):
    return ''.join(f'0 0.{k + 1} 0.5 0.1 0.1\n' for k in range(count))


def coco(count):
    boxes = [{'image_id': 1, 'bbox': [5 * k, 5, 3, 3]} for k in range(count)]
    return {'images': [{'id': 1, 'file_name': 'a.png'}], 'annotations': boxes}


def cvat(_):
    images = (
        f'<image name="a.png" subset="{split}"><points points="{"5,5;" * count}"/></image>'
        for split, count in COUNTS.items()
    )
    return f'<annotations>{"".join(images)}</annotations>'


def counts(images):
    return [len(image.dots) for image in images]


@pytest.mark.parametrize(
    ('image', 'dots', 'content'),
    [
        ('{}/images/a.png', '{}/labels/a.txt', yolo),
        ('{}/a.png', '{}/_annotations.coco.json', coco),
        ('images/{}/a.png', 'labels/{}/a.txt', yolo),
        ('images/{}/a.png', 'annotations/instances_{}.json', coco),
        ('images/{}/a.png', 'annotations.xml', cvat),
        ('obj_{}_data/a.png', 'obj_{}_data/a.txt', yolo),
        ('{}2017/a.png', 'annotations/instances_{}2017.json', coco),
    ],
)
def test_each_split_of_an_export_has_its_use(tmp_path, image, dots, content, caplog):
    for split, count in COUNTS.items():
        put(tmp_path, image.format(split), picture())
        put(tmp_path, dots.format(split), content(count))
    ([taught], [checked]) = read_training([tmp_path])
    assert (counts(taught), counts(checked)) == ([1], [2])
    assert counts(read_dotted(tmp_path, split='test')) == [3]
    everything = read_dotted(tmp_path)
    assert counts(everything) == [1, 2, 3]
    assert len({image.frame.name for image in everything}) == 3
    assert 'not read' not in caplog.text
    assert 'not here' not in caplog.text


def test_cvats_default_subset_trains(tmp_path):
    put(tmp_path, 'images/default/a.png', picture())
    put(tmp_path, 'annotations/instances_default.json', coco(2))
    taught, checked = read_training([tmp_path])
    assert (counts(taught[0]), checked) == ([2], None)


def test_valid_is_scored_where_test_has_no_dots_and_yields_to_a_given_validation(tmp_path):
    for split, count in COUNTS.items():
        put(tmp_path, f'{split}/a.png', picture())
        put(tmp_path, f'{split}/a.txt', yolo(count))
    _, checked = read_training([tmp_path], [tmp_path / 'test'])
    assert list(map(counts, checked)) == [[3]]
    (tmp_path / 'test/a.txt').unlink()
    assert counts(read_dotted(tmp_path, split='test')) == [2]


def test_test_images_are_never_trained_on_unasked(tmp_path):
    put(tmp_path, 'test/a.png', picture())
    put(tmp_path, 'test/a.txt', yolo(1))
    with pytest.raises(InputError, match='no train folder'):
        read_training([tmp_path])


def test_pictures_that_are_not_read_are_named(tmp_path, caplog):
    for name in ('images/a.png', 'images/b.png', 'beside.png', 'more/day2/c.png'):
        put(tmp_path, name, picture())
    put(tmp_path, 'images/d.CR2', b'raw')
    put(tmp_path, *SAMPLES['parallel dot image'])
    assert len(read_dotted(tmp_path)) == 2
    assert 'the format is not supported: images/d.CR2\n' in caplog.text
    assert 'in another folder: beside.png, more/day2/c.png\n' in caplog.text
