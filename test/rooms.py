"""Generated views of rooms that differ in texture, and a tiny network to embed them."""

import cv2
import numpy as np

from mesa_vision.camera.frame import Frame
from mesa_vision.data.sequences.sequence import LabelledFrame

TAUGHT = ['Corridor', 'Kitchen', 'Office']
STROKES = {'Corridor': (0, 40), 'Office': (40, 0), 'Library': (30, 30), 'Stairs': (30, -30)}


def view(category, seed):
    """Strokes in a direction of the category's own; a kitchen has discs."""
    random = np.random.default_rng([seed, *category.encode()])
    image = np.full((96, 128, 3), 120, np.uint8)
    for x, y, *colour in random.integers(0, [128, 96, 256, 256, 256], (60, 5)).tolist():
        if category == 'Kitchen':
            cv2.circle(image, (x, y), 5, colour, -1, cv2.LINE_AA)
        else:
            dx, dy = STROKES[category]
            cv2.line(image, (x - dx, y - dy), (x + dx, y + dy), colour, 2, cv2.LINE_AA)
    return image


def walk(stays, seed=0):
    """A visit a second, from (category, frames) pairs."""
    names = [category for category, frames in stays for _ in range(frames)]
    return [
        LabelledFrame(
            Frame.of(view(name, 1000 * seed + i), name=f'{i:03d}.png', stamp_ns=i * 10**9), name
        )
        for i, name in enumerate(names)
    ]


def write_walk(folder, stays, seed=0):
    folder.mkdir(parents=True)
    rows = ['image,category,stamp']
    for visit in walk(stays, seed):
        cv2.imwrite(str(folder / visit.frame.name), visit.frame.left())
        rows.append(f'{visit.frame.name},{visit.category},{visit.frame.stamp}')
    (folder / 'labels.csv').write_text('\n'.join(rows) + '\n')
    return folder


def edge_network(shape=(1, 3, 'height', 'width')):
    """An ONNX model that gives maps of edge strength in four directions."""
    from onnx import TensorProto, helper, numpy_helper

    edges = [[[1, -1], [1, -1]], [[1, 1], [-1, -1]], [[1, 0], [0, -1]], [[0, 1], [-1, 0]]]
    kernel = np.repeat(np.array(edges, np.float32)[:, None], 3, axis=1)
    graph = helper.make_graph(
        [helper.make_node('Conv', ['x', 'w'], ['e']), helper.make_node('Abs', ['e'], ['y'])],
        'edges',
        [helper.make_tensor_value_info('x', TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info('y', TensorProto.FLOAT, None)],
        [numpy_helper.from_array(kernel, 'w')],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid('', 17)], ir_version=8)
