"""Train a small density network from scratch with PyTorch, on a CPU."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numpy.typing import NDArray

from mesa_vision.backbones.onnx_runner import Network
from mesa_vision.counting import augment
from mesa_vision.counting.encoders.base import Encoding, Trainer, Weights
from mesa_vision.counting.encoders.cnn import constants
from mesa_vision.counting.encoders.cnn.encoder import LastLayer, network_input
from mesa_vision.counting.progress import Round
from mesa_vision.counting.sample import Sample, TrainingSet
from mesa_vision.errors import InputError

try:
    import torch

    from mesa_vision.counting.encoders.cnn.network import DensityNetwork, Muon
except ImportError as error:
    raise InputError(
        "training cnn features needs PyTorch: pip install 'mesa_vision[cnn]'"
    ) from error

if TYPE_CHECKING:
    from mesa_vision.counting.prepare.object_size import Objects


class NetworkTrainer(Trainer):
    """Holds out one fold, and then trains the same network on for a third as long."""

    regularisations = constants.REGULARISATIONS
    most_folds = 1

    def __init__(self) -> None:
        self._network: DensityNetwork | None = None

    @staticmethod
    def working_scale(objects: Objects) -> tuple[float, int]:
        return objects.shrunk_to(constants.OBJECT_PIXELS), constants.STRIDE

    def learn(self, data: TrainingSet) -> tuple[LastLayer, Weights]:
        """Train for longer the more dots there are."""
        random, planes = data.random('network'), len(data.samples[0].planes)
        steps, peak = int(np.clip(45 * np.sqrt(data.dots), *constants.STEPS)), 1.0
        if self._network is None:
            with torch.random.fork_rng():
                torch.manual_seed(int(random.integers(2**31)))
                self._network = DensityNetwork(planes + 1)
        else:
            steps, peak = steps // 3, 0.3
        network = self._network

        inner = [layer.weight for layer in network.layers[1:]]
        outer = [p for p in network.parameters() if all(p is not q for q in inner)]
        optimisers = (
            Muon(inner, constants.RATE, constants.DECAY),
            torch.optim.Adam(outer, 2e-3, (0.9, 0.98)),
        )
        schedules = [
            torch.optim.lr_scheduler.LambdaLR(o, lambda k: peak * min((k + 1) / 30, 1 - k / steps))
            for o in optimisers
        ]
        # bfloat16 is several times faster where the processor has it, and far slower elsewhere.
        half = get_host_cpu_features().get('avx512bf16', False)
        for step, batch in zip(range(steps), _batches(data, random)):
            data.on_round(Round('network', step))
            given, inside, truth = (torch.from_numpy(part) for part in batch)
            with torch.autocast('cpu', torch.bfloat16, enabled=half):
                features = network(given.contiguous(memory_format=torch.channels_last))
            _loss(network.density(features.float()) * inside - truth).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            for optimiser, schedule in zip(optimisers, schedules):
                optimiser.step()
                optimiser.zero_grad()
                schedule.step()
        turns = min(augment.symmetries(data), constants.TURNS)
        encoder = LastLayer(Network(network.graph(), threads=1), planes, turns)
        return encoder, constants.HEAD_SCALE * network.head.detach().numpy()

    def examples(self, encoder: LastLayer, data: TrainingSet) -> Iterator[tuple[Encoding, Sample]]:
        count = int(np.clip(len(data.samples), *constants.COPIES))
        for copy in augment.copies(data, count, data.random('examples')):
            yield encoder.encode(copy.planes, copy.perspective), copy


def _batches(data: TrainingSet, random: np.random.Generator) -> Iterator[list[NDArray[Any]]]:
    """Give inputs, masks and targets. Half of the crops hold a dot, and a few are blank."""
    samples, shape = data.samples, (constants.CROP_SIDE, constants.CROP_SIDE)
    blanks, layers = (
        augment.blanks(samples, random),
        augment.object_layers(data, constants.CROWD_DOTS),
    )
    contrast = constants.CONTRAST_IN_GREY if len(samples[0].planes) == 1 else constants.CONTRAST
    light = augment.Light(
        contrast,
        constants.BRIGHTNESS,
        cast=constants.CAST,
        clipped=constants.BURNT_OUT_SHARE,
        grey=constants.GREY_SHARE,
    ).given(len(samples))
    dots = np.array([len(sample.dots) + 1e-9 for sample in samples])
    areas = np.array([np.count_nonzero(sample.perspective) for sample in samples], float)

    def turned(sample: Sample) -> Sample:
        return augment.turned(sample, int(random.integers(augment.symmetries(data))))

    while True:
        batch = []
        for k in range(constants.BATCH):
            chances = dots if k % 2 else areas
            sample = samples[random.choice(len(samples), p=chances / chances.sum())]
            if k == 0 and random.random() < 0.25:
                sample = blanks[random.integers(len(blanks))]
            crop = augment.cropped(sample, shape, k % 2 == 1, random)
            if layers and k and random.random() < augment.CROWD_SHARE:
                layer = augment.cropped(layers[random.integers(len(layers))], shape, False, random)
                crop = augment.overlaid(crop, turned(layer))
            crop = augment.relit(turned(crop), light, data.colours, random)
            truth = crop.truth(constants.SPREAD * data.object_points, data.leak)
            batch.append(
                (network_input(crop.planes, crop.perspective), [crop.perspective > 0], [truth])
            )
        yield [np.array(part, np.float32) for part in zip(*batch)]


def _loss(residual: torch.Tensor) -> torch.Tensor:
    """Squared error at each point, and summed over boxes, where errors of position cancel."""
    loss = residual.square().mean()
    for side, weight in (3, 0.5), (7, 0.15):
        sums = torch.nn.functional.avg_pool2d(residual, side, 1, side // 2, divisor_override=1)
        loss = loss + weight * sums.square().mean() / side
    return 100 * loss


TRAINER = NetworkTrainer
