"""What a user may choose about a counter. Everything else comes from the data."""

from __future__ import annotations

import math
from dataclasses import dataclass

from mesa_vision.errors import InputError

FEATURES = ('auto', 'dinov2', 'forest', 'cnn', 'sift')
SOLVERS = ('dense', 'osqp')
CRITERIA = ('count', 'mesa')


@dataclass(frozen=True)
class Settings:
    """Lengths are in pixels of the image; None leaves a value to the data."""

    features: str = 'auto'
    solver: str = 'dense'
    object_size: float | None = None
    sigma: float | None = None
    video: bool = False
    stereo: bool = False
    validate_by: str = 'mesa'
    leak: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name, known in ('features', FEATURES), ('solver', SOLVERS), ('validate_by', CRITERIA):
            if getattr(self, name) not in known:
                raise InputError(
                    f'{name} must be one of {", ".join(known)}, not {getattr(self, name)!r}'
                )
        if self.object_size is not None and not 2 <= self.object_size < math.inf:
            raise InputError(f'the object size must be 2 pixels or more, not {self.object_size}')
        if self.sigma is not None and not 0 <= self.sigma < math.inf:
            raise InputError(f'sigma must be 0 pixels or more, not {self.sigma}')
        if not 0 <= self.seed < 2**32:
            raise InputError(f'the seed must be from 0 to {2**32 - 1}, not {self.seed}')
