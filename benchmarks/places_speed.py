"""The time for one view, against DINOv2-small in transformers and PyTorch."""

import statistics
from functools import partial

import cv2
import numpy as np

from benchmarks import robot_models
from benchmarks.measure import DATA, print_table, timed
from mesa_vision.backbones import dinov2
from mesa_vision.backbones.onnx_runner import Network
from mesa_vision.camera.frame import Frame
from mesa_vision.jobs import cores
from mesa_vision.places.embedding_graph import HEIGHT, WIDTH, build_graph
from mesa_vision.places.model import PlaceModel

ROUNDS = 4


def contests(threads):
    """Yield what is compared, the inputs, our way and the peer's."""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    cv2.setNumThreads(threads)
    torch.set_num_threads(threads)
    prepare = AutoImageProcessor.from_pretrained(dinov2.REPOSITORY, revision=dinov2.REVISION)
    floats = AutoModel.from_pretrained(dinov2.REPOSITORY, revision=dinov2.REVISION)
    integers = torch.ao.quantization.quantize_dynamic(floats, {torch.nn.Linear})
    model = PlaceModel.load(robot_models.tower(), threads)
    paths = sorted((DATA / 'tower' / 'validation').glob('*.jpg'))[::50]
    images = [cv2.resize(cv2.imread(str(path)), (1360, 1024)) for path in paths]

    def planes(image, **options):
        rgb = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
        return prepare(rgb, return_tensors='pt', **options)['pixel_values'].numpy()

    @torch.inference_mode()
    def peer(network, batch):
        return network(torch.from_numpy(batch))

    yield (
        f'Each with its defaults, from 1360×1024: integers at {WIDTH}×{HEIGHT}, floats at 224×224',
        images,
        lambda image: model.answer(model.evidence(Frame.of(image))),
        lambda image: peer(floats, planes(image)),
    )
    as_they_are = {'do_resize': False, 'do_center_crop': False}
    batches = [planes(cv2.resize(image, (WIDTH, HEIGHT)), **as_they_are) for image in images]
    for numbers, network in ('floats', floats), ('8-bit integers', integers):
        graph = build_graph(dinov2.fetch_weights(), quantise=network is integers, merge=False)
        name = f'The networks alone, both on {numbers} at {WIDTH}×{HEIGHT}, no tokens merged'
        yield name, batches, Network(graph, threads), partial(peer, network)


def rows():
    for threads in sorted({1, cores()}):
        for name, inputs, *ways in contests(threads):
            # By turns, so that a busy moment does not fall on one of the two.
            rounds = [[median_seconds(way, inputs) for way in ways] for _ in range(ROUNDS)]
            ours, peer = 1000 * np.median(rounds, axis=0)
            yield name, threads, f'{ours:.1f} ms', f'{peer:.1f} ms', f'{peer / ours:.1f}×'


def median_seconds(way, inputs):
    return statistics.median(timed(partial(way, each))[0] for each in inputs)


def speed():
    print_table(['One view', 'Threads', 'Ours', 'transformers and PyTorch', 'Ratio'], rows())
