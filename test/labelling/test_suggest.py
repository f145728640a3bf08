import cv2
import numpy as np
import pytest
from blobs import write_blobs

from mesa_vision.cli.main import main
from mesa_vision.data.dotted import read_dotted
from mesa_vision.labelling.annotations import Annotations, Change
from mesa_vision.labelling.frame_folder import open_frame_folder
from mesa_vision.labelling.suggest import find_dots


def bright_boxes(image):
    """Like a real detector, it misses what is small for the picture."""
    left, top, width, height = cv2.connectedComponentsWithStats(image)[2][1:, :4].T
    boxes = np.c_[left, top, left + width, top + height, np.ones(len(left))]
    return boxes[np.maximum(width, height) > 0.03 * max(image.shape)]


def test_tiles_find_small_objects_and_no_object_twice():
    image = np.zeros((300, 400), np.uint8)
    discs = {(60, 50): 4, (340, 260): 4, (200, 150): 8, (162, 40): 8, (201, 250): 8, (90, 200): 45}
    for centre, radius in discs.items():
        cv2.circle(image, centre, radius, 255, -1)
    dots = find_dots(bright_boxes, image, 0.5)
    assert sorted(map(tuple, dots.tolist())) == sorted(discs)
    assert find_dots(bright_boxes, 0 * image, 0.5).shape == (0, 2)


@pytest.fixture(scope='module')
def detector(tmp_path_factory):
    """A tiny DETR that sees one person in the middle of any picture."""
    torch, transformers = map(pytest.importorskip, ('torch', 'transformers'))
    backbone = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4] * 4, depths=[1] * 4, out_features=['stage4']
    )
    sizes = {'encoder_layers': 1, 'decoder_layers': 1, 'd_model': 16, 'num_queries': 1}
    network = transformers.DetrForObjectDetection(
        transformers.DetrConfig(backbone_config=backbone, id2label={0: 'N/A', 1: 'person'}, **sizes)
    )
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.zero_()
        network.class_labels_classifier.bias[1] = 9
    folder = tmp_path_factory.mktemp('models') / 'tiny-detr'
    network.save_pretrained(folder)
    return folder


def suggest(detector, source, output, kind='Person'):
    arguments = source, '--class', kind, '-o', output, '--detector', detector
    return main(['count', 'suggest', *map(str, arguments)])


def test_dots_are_model_labelled_and_never_replace_a_persons(detector, tmp_path, capsys):
    source, output = write_blobs(tmp_path / 'source', [3, 4, 5]), tmp_path / 'output'
    assert suggest(detector, source, output) == 0
    assert capsys.readouterr().out == 'image,count\nframe0.png,1\nframe1.png,1\nframe2.png,1\n'
    for image in read_dotted(output):
        assert (image.dots.tolist(), image.suggested_by) == ([[47.5, 39.5]], 'tiny-detr')

    with open_frame_folder(output) as folder:
        Annotations(folder).change(0, Change(suggested_by=''))
        Annotations(folder).change(1, Change(add=((5, 5),)))
    assert suggest(detector, source, output) == 0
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
