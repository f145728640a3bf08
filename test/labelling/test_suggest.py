import json
import shutil

import cv2
import numpy as np
import pytest
from blobs import write_blobs

from mesa_vision.cli.main import main
from mesa_vision.data.dots.marks import Notes
from mesa_vision.data.dots.native import write_dots
from mesa_vision.data.dotted import read_dotted
from mesa_vision.errors import InputError
from mesa_vision.labelling.annotations import Annotations, Change
from mesa_vision.labelling.frame_folder import open_frame_folder
from mesa_vision.labelling.suggest import find_objects
from mesa_vision.labelling.suggest_detector import Detector


def bright_boxes(image):
    """Like a real detector, it misses what is small for the picture."""
    left, top, width, height = cv2.connectedComponentsWithStats(image)[2][1:, :4].T
    boxes = np.c_[left, top, left + width, top + height, np.ones(len(left)), np.zeros(len(left))]
    return boxes[np.maximum(width, height) > 0.03 * max(image.shape)]


@pytest.mark.parametrize(('large', 'passes'), [({}, 5), ({(90, 210): 80}, 1)])
def test_tiles_find_small_objects_in_a_crowd_and_no_object_twice(large, passes):
    image, looks = np.zeros((300, 400), np.uint8), []
    plain = {(20 + 30 * k, 20): 8 for k in range(12)} | {(200, 150): 8, (201, 250): 8} | large
    tiny = {(60, 60): 4, (340, 260): 4}
    for centre, radius in (plain | tiny).items():
        cv2.circle(image, centre, radius, 255, -1)
    boxes = find_objects(lambda view: looks.append(1) or bright_boxes(view), image, 0.5)
    centres = (boxes[:, :2] + boxes[:, 2:4] - 1) / 2
    assert sorted(map(tuple, centres.tolist())) == sorted(plain if large else plain | tiny)
    assert len(looks) == passes
    assert len(find_objects(bright_boxes, 0 * image, 0.5)) == 0


def test_each_object_gets_one_box():
    chair, cup, neighbour = (
        [10, 10, 60, 90, 0.9, 0],
        [20, 40, 30, 50, 0.8, 1],
        [45, 10, 95, 90, 0.7, 0],
    )
    again, back, as_a_cup = (
        [14, 8, 66, 88, 0.8, 0],
        [12, 10, 44, 40, 0.6, 0],
        [10, 11, 60, 90, 0.6, 1],
    )
    boxes = np.array([back, again, chair, as_a_cup, cup, neighbour])
    found = find_objects(lambda _: boxes, np.zeros((100, 100), np.uint8), 0.5)
    assert found.tolist() == [chair, cup, neighbour]


@pytest.fixture(scope='module')
def detector(tmp_path_factory):
    """A tiny DETR that sees one person in the middle of any picture."""
    torch, transformers = map(pytest.importorskip, ('torch', 'transformers'))
    backbone = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4] * 4, depths=[1] * 4, out_features=['stage4']
    )
    sizes = {'encoder_layers': 1, 'decoder_layers': 1, 'd_model': 16, 'num_queries': 1}
    network = transformers.DetrForObjectDetection(
        transformers.DetrConfig(
            backbone_config=backbone, id2label={0: 'N/A', 1: 'person', 2: 'cup'}, **sizes
        )
    )
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.zero_()
        network.class_labels_classifier.bias[1] = 9
    folder = tmp_path_factory.mktemp('models') / 'tiny-detr'
    network.save_pretrained(folder)
    return folder


def suggest(detector, source, output, kind='Person', *options):
    arguments = source, '--class', kind, *options, '-o', output, '--detector', detector
    return main(['count', 'suggest', *map(str, arguments)])


def test_dots_are_model_labelled_and_never_replace_a_persons(detector, tmp_path, capsys):
    source, output = write_blobs(tmp_path / 'source', [3, 4, 5]), tmp_path / 'output'
    assert suggest(detector, source, output) == 0
    assert capsys.readouterr().out == 'image,count\nframe0.png,1\nframe1.png,1\nframe2.png,1\n'
    for image in read_dotted(output):
        assert (image.dots.tolist(), image.suggested_by) == ([[47.5, 39.5]], 'tiny-detr')

    with open_frame_folder(output) as folder:
        Annotations(folder).change(0, Change(suggested_by=''))
        Annotations(folder).change(1, Change(add=((5, 5, 'person'),)))
    assert suggest(detector, source, output, 'person', '--force') == 0
    assert capsys.readouterr().out == 'image,count\nframe2.png,1\n'
    found = [(len(image.dots), image.suggested_by) for image in read_dotted(output)]
    assert found == [(1, ''), (2, 'tiny-detr'), (1, 'tiny-detr')]

    assert suggest(detector, source, source) == 0
    assert [len(image.dots) for image in read_dotted(source)] == [3, 4, 5]


def test_mistakes_are_named(detector, tmp_path, capsys):
    source, output = write_blobs(tmp_path / 'source', [3, 4]), tmp_path / 'output'
    assert suggest(detector, source, output, 'people') == 2
    assert "did you mean 'person'" in capsys.readouterr().err
    (source / 'frame0.png').write_bytes(b'no picture')
    assert suggest(detector, source, output) == 2
    assert 'frame0.png' in capsys.readouterr().err
    assert [image.frame.name for image in read_dotted(output)] == ['frame1.png']


def test_several_classes_are_dotted_by_name_with_their_sizes(detector, tmp_path, capsys):
    source, output = write_blobs(tmp_path / 'source', [3]), tmp_path / 'output'
    assert suggest(detector, source, output, 'cup', '--class', 'person') == 0
    assert capsys.readouterr().out == 'image,count,count_cup,count_person\nframe0.png,1,0,1\n'
    (image,) = read_dotted(output)
    assert (image.labels, image.sizes.tolist(), image.count_of('cup')) == (
        ('person',),
        [[48, 40]],
        0,
    )


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        ({'backbone_config': None, 'dilation': True}, 'a dilated resnet50'),
        (
            {'backbone_config': {'model_type': 'timm_backbone', 'backbone': 'resnext50'}},
            'resnext50',
        ),
        ({'decoder_layers': 0}, 'has no place'),
        ({'decoder_layers': 2}, 'is missing'),
    ],
)
def test_a_detector_that_would_be_loaded_as_another_is_refused(detector, tmp_path, change, cause):
    config = shutil.copytree(detector, tmp_path / 'other') / 'config.json'
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        Detector('person', config.parent)


def test_suggestions_that_were_saved_without_a_class_are_replaced(detector, tmp_path):
    (write_blobs(tmp_path, [1]) / 'frame0.csv').unlink()
    write_dots(tmp_path / 'frame0.csv', [[3, 4]], Notes(suggested_by='tiny-detr'))
    assert suggest(detector, tmp_path, tmp_path) == 0
    assert read_dotted(tmp_path)[0].labels == ('person',)
