"""Train a small density network from scratch with PyTorch, on a CPU."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.pixels.kinds import Lesson
from mesa_vision.counting.pixels.network import LastLayer, network_input
from mesa_vision.counting.rounds import Round
from mesa_vision.counting.sample import Sample, blanks, relighting
from mesa_vision.errors import InputError
from mesa_vision.features.onnx import Network

try:
    import torch

    from mesa_vision.counting.pixels.network_layers import DensityNetwork, Orthogonal
except ImportError as error:
    raise InputError("training cnn features needs PyTorch: pip install 'mesa_vision[cnn]'") from error

CROP = 20
"""In points."""
BATCH = 12
STEPS = 1500
RATE = 0.01
DECAY = 0.02
SPREAD = 0.22
"""The σ of the target, in object widths."""
WIDE = 1.0
TURNS = 4
ZOOM = 0.0
RELIGHT = 1.0


def learn(lesson: Lesson) -> LastLayer:
    """Train for longer the more dots there are. A draft is trained on, for a third as long."""
    dots = sum(len(sample.dots) for sample in lesson.samples)
    steps = STEPS
    with torch.random.fork_rng():
        torch.manual_seed(int(lesson.random.integers(2**31)))
        network = DensityNetwork(len(lesson.samples[0].planes) + 1)
    if isinstance(lesson.draft, LastLayer):
        network.take(lesson.draft.network.graph, lesson.draft.weights)
        steps //= 3

    inner = [layer.weight for layer in network.layers[1:]]
    outer = [p for p in network.parameters() if all(p is not q for q in inner)]
    optimisers = Orthogonal(inner, RATE, DECAY), torch.optim.Adam(outer, 2e-3, (0.9, 0.98))
    peak = 0.3 if lesson.draft else 1.0
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(o, lambda k: peak * min((k + 1) / 30, 1 - k / steps))
        for o in optimisers
    ]
    # Half precision is several times faster where the processor has it, and far slower elsewhere.
    half = torch.cpu._is_avx512_bf16_supported()
    for step, batch in zip(range(steps), _batches(lesson)):
        lesson.on_round(Round('network', step))
        given, inside, truth = (torch.from_numpy(part) for part in batch)
        with torch.autocast('cpu', torch.bfloat16, enabled=half):
            features = network(given.contiguous(memory_format=torch.channels_last))
        _loss(network.density(features.float()) * inside - truth).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser, schedule in zip(optimisers, schedules):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    graph, weights = network.export()
    return LastLayer(Network(graph, threads=1), weights, min(lesson.turns, TURNS))


def _loss(residual: torch.Tensor) -> torch.Tensor:
    """Squared error at each point, and summed over boxes, where errors of position cancel."""
    loss = residual.square().mean()
    for side, weight in (3, 0.5), (7, 0.15 * WIDE):
        sums = torch.nn.functional.avg_pool2d(residual, side, 1, side // 2, divisor_override=1)
        loss = loss + weight * sums.square().mean() / side
    return 100 * loss


def _batches(lesson: Lesson) -> Iterator[list[NDArray[Any]]]:
    """Give inputs, masks and targets of random crops, half of them around a dot."""
    samples, random = lesson.samples, lesson.random
    empty, strength = blanks(samples, random), RELIGHT * relighting(len(samples))
    dots = np.array([len(sample.dots) for sample in samples], float)
    areas = np.array([np.count_nonzero(sample.weights) for sample in samples], float)
    while True:
        crops = []
        for k in range(BATCH):
            if k == 0 and random.random() < 0.25:
                sample, at_dot = empty[random.integers(len(empty))], False
            else:
                at_dot = bool(k % 2)
                chances = dots if at_dot else areas
                sample = samples[random.choice(len(samples), p=chances / chances.sum())]
            crop = _crop(sample, at_dot, random)
            crop = crop.turned(int(random.integers(lesson.turns))).relit(random, strength)
            truth = crop.truth(SPREAD * lesson.object_points)
            crops.append((network_input(crop.planes, crop.weights), crop.weights[None] > 0, truth[None]))
        yield [np.array(part, np.float32) for part in zip(*crops)]


def _crop(sample: Sample, at_dot: bool, random: np.random.Generator) -> Sample:
    """Cut out a square at any pixel. Its edges teach what an image's border does to objects."""
    stride, grid = sample.stride, np.array(sample.weights.shape[::-1])
    centre = sample.dots[random.integers(len(sample.dots))] if at_dot else random.random(2) * grid
    corner = np.clip(centre - random.random(2) * CROP, 0, np.maximum(grid - CROP, 0))
    x, y = np.rint(corner * stride).astype(int)
    planes = sample.planes[:, y : y + CROP * stride, x : x + CROP * stride]
    top, left = round(y / stride), round(x / stride)
    weights = sample.weights[top : top + CROP, left : left + CROP]
    dots = sample.dots - np.divide((x, y), stride)
    dots = dots[((dots >= -0.5) & (dots < np.subtract(weights.shape[::-1], 0.5))).all(axis=1)]
    if weights.shape != (CROP, CROP):
        short = [(0, CROP - n) for n in weights.shape]
        planes = np.pad(planes, [(0, 0), *np.multiply(short, stride)], 'edge')
        weights = np.pad(weights, short)
    return Sample(planes, weights, dots)
