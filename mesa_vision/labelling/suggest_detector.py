"""DETR, a detector of COCO's 80 kinds of everyday object, as a source of boxes."""

from __future__ import annotations

from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.download import download
from mesa_vision.camera.frame import Image
from mesa_vision.camera.pixels import resized, to_bgr8
from mesa_vision.data.documents import read_json
from mesa_vision.data.names import fold
from mesa_vision.errors import InputError

REPOSITORY = 'facebook/detr-resnet-50'
REVISION = '1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b'
PIXELS = 600 * 800
"""Each image is resized to this area, which is within the range that DETR was trained on."""
MAX_SIDE = 1333
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255

# COCO numbers these classes but has no examples of them, so the detector never finds one.
_UNTRAINED = {
    *('n/a', 'street sign', 'hat', 'shoe', 'eye glasses', 'plate', 'mirror', 'window'),
    *('desk', 'door', 'blender', 'hair brush'),
}
# The published weights name their ResNet's layers as timm does. Under these names they fit the
# ResNet of Transformers, which spares users timm and torchvision.
_RESNET_NAMES = {
    r'model\.conv1\.': 'model.embedder.embedder.convolution.',
    r'model\.bn1\.': 'model.embedder.embedder.normalization.',
    **{rf'\.layer{k + 1}\.': f'.encoder.stages.{k}.layers.' for k in range(4)},
    **{rf'\.conv{k + 1}\.': f'.layer.{k}.convolution.' for k in range(3)},
    **{rf'\.bn{k + 1}\.': f'.layer.{k}.normalization.' for k in range(3)},
    r'\.downsample\.0\.': '.shortcut.convolution.',
    r'\.downsample\.1\.': '.shortcut.normalization.',
}

Boxes = NDArray[np.float64]
"""(n, 5) of left, top, right, bottom, in pixels from the image's corner, and confidence."""


class Detector:
    """Finds the objects of one class. `folder` holds config.json and model.safetensors."""

    def __init__(self, kind: str, folder: Path | None = None) -> None:
        try:
            import transformers
        except ImportError as error:
            raise InputError(_missing('Transformers')) from error
        if not transformers.is_torch_available():
            raise InputError(_missing('PyTorch'))
        self.name = folder.resolve().name if folder else REPOSITORY
        fetch = partial(download, REPOSITORY, REVISION, instead='give a copy as --detector')
        config_file = folder / 'config.json' if folder else fetch('config.json')
        config = read_json(config_file)
        if not isinstance(config, dict) or config.get('model_type') != 'detr':
            raise InputError(f'{config_file}: not the configuration of a DETR model')
        self.class_number = _class_number(kind, config.get('id2label', {}))
        self.network = _load(folder or fetch('model.safetensors').parent, config)

    def __call__(self, image: Image) -> Boxes:
        """Every box whose likeliest class is ours, however low its confidence."""
        import torch

        size = np.array(image.shape[1::-1])
        scale = min((PIXELS / size.prod()) ** 0.5, MAX_SIDE / size.max())
        width, height = np.maximum(32, np.rint(size * scale)).astype(int).tolist()
        rgb = (to_bgr8(resized(image, (width, height)))[..., ::-1] - MEAN) / DEVIATION
        with torch.inference_mode():
            found = self.network(torch.from_numpy(rgb).permute(2, 0, 1)[None])
        chances = found.logits[0].softmax(-1).numpy()[:, :-1]  # The last class is "no object".
        centres, sides = np.split(found.pred_boxes[0].numpy() * np.tile(size, 2), 2, axis=1)
        boxes = np.c_[centres - sides / 2, centres + sides / 2, chances[:, self.class_number]]
        return np.asarray(boxes[chances.argmax(axis=1) == self.class_number], np.float64)


def _missing(library: str) -> str:
    return f'the detector needs {library}: pip install "mesa_vision[cnn]"'


def _class_number(kind: str, names: dict[str, str]) -> int:
    numbers = {fold(name): int(k) for k, name in names.items() if fold(name) not in _UNTRAINED}
    wanted = fold(kind).replace('_', ' ')
    if wanted not in numbers:
        close = get_close_matches({'people': 'person'}.get(wanted, wanted), numbers, 1, 0.8)
        hint = f'did you mean {close[0]!r}?' if close else f'it knows {", ".join(sorted(numbers))}'
        raise InputError(f'the detector has no class {kind!r}: {hint}')
    return numbers[wanted]


def _load(folder: Path, config: dict[str, Any]) -> Any:
    import transformers
    from safetensors import SafetensorError

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    from_timm = not config.get('backbone_config')
    if from_timm:
        config['backbone_config'] = {'model_type': 'resnet', 'out_features': ['stage4']}
    try:
        loaded: Any = transformers.DetrForObjectDetection.from_pretrained(
            folder,
            config=transformers.DetrConfig(**config),
            key_mapping=_RESNET_NAMES if from_timm else None,
            use_safetensors=True,
            local_files_only=True,
            output_loading_info=True,
        )
    except (OSError, ImportError, RuntimeError, SafetensorError) as error:
        raise InputError(f'{folder}: cannot load the detector: {error}') from error
    network, loading = loaded
    if missing := sorted(loading['missing_keys']):  # They would be filled with random numbers.
        raise InputError(f'{folder}: the weights do not fit the detector: {missing[0]} is missing')
    return network.eval()
