"""Train a small density network from scratch with PyTorch, on a CPU."""

from __future__ import annotations

import numpy as np

from mesa_vision.backbones.onnx_runner import Network
from mesa_vision.counting.encoders.crops import batches
from mesa_vision.counting.encoders.kinds import Lesson
from mesa_vision.counting.encoders.network import LastLayer
from mesa_vision.counting.progress import Round
from mesa_vision.errors import InputError

try:
    import torch

    from mesa_vision.counting.encoders.network_layers import DensityNetwork, Orthogonal
except ImportError as error:
    raise InputError(
        "training cnn features needs PyTorch: pip install 'mesa_vision[cnn]'"
    ) from error

STEPS = 800, 7000
"""The fewest and the most."""
RATE = 0.03
DECAY = 0.07
TURNS = 4
"""The most mirror images that a trained network averages over."""


def learn(lesson: Lesson) -> LastLayer:
    """Train for longer the more dots there are. A draft is trained on, for a third as long."""
    dots = sum(len(sample.dots) for sample in lesson.samples)
    steps = int(np.clip(45 * np.sqrt(dots), *STEPS))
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
    for step, batch in zip(range(steps), batches(lesson)):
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
    for side, weight in (3, 0.5), (7, 0.15):
        sums = torch.nn.functional.avg_pool2d(residual, side, 1, side // 2, divisor_override=1)
        loss = loss + weight * sums.square().mean() / side
    return 100 * loss
