"""DETR, a detector of COCO's 80 kinds of everyday object, as a source of boxes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.devices import requested_device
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
_RESNET_DEPTHS = {'resnet50': [3, 4, 6, 3], 'resnet101': [3, 4, 23, 3]}

Boxes = NDArray[np.float64]
"""(n, 6) of left, top, right and bottom in pixels from the image's corner, the confidence, and the
index of the class among the detector's `classes`."""


class Detector:
    """Finds the objects of some classes. `folder` holds config.json and model.safetensors."""

    def __init__(self, classes: str | Sequence[str], folder: Path | None = None) -> None:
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
        known = {fold(name): int(number) for number, name in config.get('id2label', {}).items()}
        if 'n/a' in known:  # COCO's list, and not a user's own.
            known = {name: number for name, number in known.items() if name not in _UNTRAINED}
        asked = [classes] if isinstance(classes, str) else classes
        self.classes = list(dict.fromkeys(_known_name(name, known) for name in asked))
        self._numbers = [known[name] for name in self.classes]
        self.network = _load(folder or fetch('model.safetensors').parent, config).to(_device())

    def __call__(self, image: Image) -> Boxes:
        """Every box whose likeliest class is one of ours, however low its confidence."""
        import torch

        size = np.array(image.shape[1::-1])
        scale = min((PIXELS / size.prod()) ** 0.5, MAX_SIDE / size.max())
        width, height = np.maximum(32, np.rint(size * scale)).astype(int).tolist()
        rgb = (to_bgr8(resized(image, (width, height)))[..., ::-1] - MEAN) / DEVIATION
        with torch.inference_mode():
            found = self.network(
                torch.from_numpy(rgb).permute(2, 0, 1)[None].to(self.network.device)
            )
        chances = (
            found.logits[0].softmax(-1).cpu().numpy()[:, :-1]
        )  # The last class is "no object".
        centres, sides = np.split(found.pred_boxes[0].cpu().numpy() * np.tile(size, 2), 2, axis=1)
        rows, indices = np.nonzero(chances.argmax(axis=1)[:, None] == self._numbers)
        boxes = np.c_[centres - sides / 2, centres + sides / 2, chances.max(axis=1)]
        return np.c_[boxes[rows], indices].astype(np.float64)


def _device() -> str:
    """PyTorch runs the detector, so it has a GPU or the CPU to choose from."""
    import torch

    asked = requested_device()
    if asked in ('cpu', 'openvino') or (asked == 'auto' and not torch.cuda.is_available()):
        return 'cpu'
    if not torch.cuda.is_available():
        raise InputError(f'the detector cannot use the device {asked}: PyTorch finds no GPU')
    return 'cuda'


def _missing(library: str) -> str:
    return f'the detector needs {library}: pip install "mesa_vision[cnn]"'


def _known_name(name: str, known: Collection[str]) -> str:
    for spelling in fold(name), fold(name).replace('_', ' '):
        if spelling in known:
            return spelling
    close = get_close_matches({'people': 'person'}.get(spelling, spelling), known, 1, 0.8)
    hint = f'did you mean {close[0]!r}?' if close else f'it knows {", ".join(sorted(known))}'
    raise InputError(f'the detector has no class {name!r}: {hint}')


def _resnet(folder: Path, config: dict[str, Any]) -> dict[str, Any] | None:
    """Transformers' own form of the timm backbone that a configuration names, if it names one."""
    given = config.get('backbone_config') or {}
    if given and given.get('model_type') != 'timm_backbone':
        return None
    name = str(given.get('backbone') or config.get('backbone') or 'resnet50')
    depths = _RESNET_DEPTHS.get(name.partition('.')[0])
    dilated = config.get('dilation') or given.get('output_stride') not in (None, 32)
    if dilated or not depths:
        raise InputError(
            f'{folder}: its backbone is {"a dilated " * bool(dilated)}{name}, but only a DETR on a '
            f'plain {" or ".join(_RESNET_DEPTHS)} can be loaded'
        )
    return {'model_type': 'resnet', 'depths': depths, 'out_features': ['stage4']}


def _load(folder: Path, config: dict[str, Any]) -> Any:
    import transformers
    from safetensors import SafetensorError

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if from_timm := _resnet(folder, config):
        config = config | {'backbone_config': from_timm}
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
    # Missing weights would be random, and spare ones mean that this is another network.
    spare = [key for key in loading['unexpected_keys'] if not key.endswith('num_batches_tracked')]
    for keys, fault in (loading['missing_keys'], 'is missing'), (spare, 'has no place in it'):
        if keys:
            raise InputError(f'{folder}: the weights do not fit the detector: {min(keys)} {fault}')
    return network.eval()
