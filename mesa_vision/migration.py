"""Bring a model that an earlier release saved up to today's format, as it is loaded.

Each step takes the manifest and the arrays of one format version, and returns those of the next.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.data.model_file import FORMAT_VERSION, Arrays, Manifest, with_prefix


def migrate(manifest: Manifest, arrays: Arrays) -> tuple[Manifest, Arrays]:
    """Take what `open_model` gives, inside its block, and return it in today's format."""
    for version in range(manifest['format_version'], FORMAT_VERSION):
        manifest, arrays = STEPS[manifest['kind'], version](dict(manifest), dict(arrays))
    return manifest, arrays


def dinov2_weights(graph: NDArray[np.uint8]) -> Arrays:
    """Recover DINOv2's stored weights, exactly, from the graph that a version 2 model held.

    The positions have the size that the graph used. A counter's graph has no final `layernorm`.
    """
    from mesa_vision.backbones.dinov2 import LINEAR_LAYERS, PATCH

    parsed, values = _parsed(graph)
    source = {node.output[0]: node for node in parsed.node}

    def nodes(operator: str) -> list[Any]:
        return [node for node in parsed.node if node.op_type == operator]

    def constants(node: Any, *names: str) -> Arrays:
        return dict(zip(names, (values[name] for name in node.input if name in values)))

    weights: Arrays = {'class_token': values[nodes('Concat')[0].input[0]].ravel()}
    if nodes('Conv'):  # A counter cut each tile's positions from those of the largest tile.
        weights |= constants(nodes('Conv')[0], 'patches.weight', 'patches.bias')
        weights['positions'] = values[nodes('Slice')[0].input[0]][0].transpose(1, 2, 0)
    else:  # A place model multiplied flattened patches, and had their bias in its positions.
        kernel = values[nodes('MatMul')[0].input[1]].T
        _, rows, _, columns, _ = values[nodes('Reshape')[0].input[1]]
        weights['patches.weight'] = kernel.reshape(-1, 3, PATCH, PATCH)
        weights['patches.bias'] = np.zeros(len(kernel), np.float32)
        weights['positions'] = values[nodes('Add')[0].input[1]].reshape(rows, columns, -1)
        weights |= constants(nodes('LayerNormalization')[-1], 'layernorm.weight', 'layernorm.bias')
    for number, node in enumerate(nodes('DynamicQuantizeMatMul')):
        block, position = divmod(number, len(LINEAR_LAYERS))
        layer = list(LINEAR_LAYERS)[position]
        weights |= with_prefix(f'block{block}.{layer}', constants(node, 'levels', 'steps', 'bias'))
        if norm := {'query': 'norm1', 'widen': 'norm2'}.get(layer):
            found = constants(source[node.input[0]], 'weight', 'bias')
            weights |= with_prefix(f'block{block}.{norm}', found)
    return weights


def _cnn_kernels(graph: NDArray[np.uint8]) -> Arrays:
    """Recover the plain network's convolutions from the graph that an earlier model held."""
    parsed, values = _parsed(graph)
    kernels: Arrays = {}
    for index, node in enumerate(node for node in parsed.node if node.op_type == 'Conv'):
        _, kernel, bias = node.input
        kernels |= with_prefix(f'layer{index}', {'kernel': values[kernel], 'bias': values[bias]})
    return kernels


def _parsed(graph: NDArray[np.uint8]) -> tuple[Any, Arrays]:
    """Return a stored ONNX graph, and its constants by name."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        parsed = onnx.ModelProto.FromString(graph.tobytes()).graph
    except DecodeError as error:
        raise ValueError('its network is not an ONNX graph') from error
    if any(tensor.external_data for tensor in parsed.initializer):
        raise ValueError('its network is not self-contained')
    return parsed, {each.name: onnx.numpy_helper.to_array(each) for each in parsed.initializer}


def _counter_from_1(manifest: Manifest, arrays: Arrays) -> tuple[Manifest, Arrays]:
    """Rename its parts. It keeps counting at the pixel scale and the exposure that it is given."""
    arrays = {('perspective' if name == 'weights' else name): a for name, a in arrays.items()}
    for role in manifest['features']:
        if f'{role}.leaves' in arrays:
            arrays[f'{role}.weights'] = arrays.pop(f'{role}.leaves').ravel()
    # It knows nothing of its ground but the mean intensity of its training images.
    *mixing, offset = manifest['tone']['mixing'][0]
    mean = -offset / sum(mixing)
    darkest = mean / 2 if mean > 0.04 else 0.0
    return {
        **manifest,
        'geometry': {**manifest['viewpoint'], 'one_size': True, 'any_resolution': False},
        'colours': manifest['tone'],
        'encoders': manifest['features'],
        'ground': {'darkest': darkest, 'brightest': 1.1 * mean, 'noise': 2 / 255},
    }, arrays


def _counter_from_2(manifest: Manifest, arrays: Arrays) -> tuple[Manifest, Arrays]:
    """Version 2 had one class, held networks as graphs, and gave its interval by two numbers."""
    for role, name in manifest['encoders'].items():
        arrays[f'{role}.weights'] = arrays[f'{role}.weights'][None]
        if name == 'dinov2':
            arrays |= with_prefix(f'{role}.backbone', dinov2_weights(arrays.pop(f'{role}.graph')))
            arrays[f'{role}.whole'] = np.array(False)
        if name == 'cnn':
            arrays |= with_prefix(role, _cnn_kernels(arrays.pop(f'{role}.graph')))
    intervals = []
    if interval := manifest.get('interval'):
        square, usual = interval['factor'] ** 2, interval['usual_count']
        terms = square * usual / 4, 0.0, square, square / usual
        intervals = [dict(zip(('floor', 'per_doubt', 'per_object', 'shared'), terms))]
    sigma = manifest['sigma'] * manifest['geometry']['scale'] / manifest['geometry']['stride']
    spread = 1.0 if 'dinov2' in manifest['encoders'].values() else min(max(sigma, 1.0), 2.0)
    guess = manifest['validation'].get('constant_mae')
    if guess is not None and manifest['validation']['mae'] > 0.9 * guess:
        manifest['training']['advice'] = (
            'The model is no better than guessing one number for every image. Train it again to '
            'be told the likely cause.'
        )
    label = manifest['training'].get('label') or 'object'
    return {**manifest, 'classes': [label], 'spread': spread, 'intervals': intervals}, arrays


def _places_from_1(manifest: Manifest, arrays: Arrays) -> tuple[Manifest, Arrays]:
    """Version 1 had no distance between patches, and gave that between views in bandwidths."""
    manifest |= {'inverse_temperature': manifest['sharpness'], 'filter': manifest['memory']}
    arrays['ratios'] = np.insert(arrays.pop('novelty'), 1, 0, axis=1)
    arrays['ratios'][:, 0] /= manifest['bandwidth']
    arrays['typical'] = np.zeros((len(manifest['categories']), 4))
    return manifest, arrays


def _places_from_2(manifest: Manifest, arrays: Arrays) -> tuple[Manifest, Arrays]:
    """Version 2 held its backbone as one array: a graph, or SIFT's codebook.

    Its scores ignored the patches, and it did not keep where its views came from. With neutral
    values for what it lacked, it gives the answers that it gave.
    """
    manifest |= {'patch_weight': 0.0, 'origins': [('', '', None)] * len(arrays.get('taught', ()))}
    kind, stored = manifest['backbone']['kind'], arrays.pop('backbone')
    if kind == 'dinov2':
        parts = dinov2_weights(stored)
    else:
        parts = {'codebook' if kind == 'sift' else 'graph': stored}
    return manifest, arrays | with_prefix('backbone', parts)


STEPS: dict[tuple[str, int], Callable[[Manifest, Arrays], tuple[Manifest, Arrays]]] = {
    ('counter', 1): _counter_from_1,
    ('counter', 2): _counter_from_2,
    ('places', 1): _places_from_1,
    ('places', 2): _places_from_2,
}
