"""The YAML file that ROS's camera_calibration writes."""

from __future__ import annotations

from pathlib import Path

import yaml

from mesa_vision.camera.calibration import Calibration
from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import read_yaml, reading
from mesa_vision.errors import InputError

_MATRICES = {
    'camera_matrix': ('K', 3),
    'distortion_coefficients': ('D', 1),
    'rectification_matrix': ('R', 3),
    'projection_matrix': ('P', 3),
}


def read_calibration(path: Path) -> Calibration:
    """Read one camera's calibration."""
    fields = read_yaml(path)
    if not isinstance(fields, dict):
        raise InputError(f'{path}: not a ROS calibration file: it is empty, or has no named fields')
    with reading(path, 'ROS calibration file'):
        size = int(fields['image_width']), int(fields['image_height'])
        model = str.strip(fields.get('distortion_model') or 'plumb_bob')
        K, D, R, P = (tuple(map(float, fields[key]['data'])) for key in _MATRICES)
    try:
        return Calibration(*size, K, D, R, P, model)
    except InputError as error:
        raise InputError(f'{path}: {error}') from error


def write_calibration(path: Path, calibration: Calibration) -> None:
    """Write one camera's calibration, named after the file."""
    fields = {
        'image_width': calibration.width,
        'image_height': calibration.height,
        'camera_name': path.stem,
        'distortion_model': calibration.model,
    }
    for key, (letter, rows) in _MATRICES.items():
        data = list(getattr(calibration, letter))
        fields[key] = {'rows': rows, 'cols': len(data) // rows, 'data': data}
    with atomic_write(path, 'w') as file:
        yaml.safe_dump(fields, file, sort_keys=False, default_flow_style=None)
