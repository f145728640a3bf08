"""The YAML file that ROS's camera_calibration writes."""

from __future__ import annotations

from pathlib import Path

import yaml

from mesa_vision.camera.calibration import Calibration
from mesa_vision.errors import InputError

_MAX_BYTES = 100_000
_MATRICES = {
    'camera_matrix': ('K', 3),
    'distortion_coefficients': ('D', 1),
    'rectification_matrix': ('R', 3),
    'projection_matrix': ('P', 3),
}


def read_calibration(path: Path) -> Calibration:
    """Read one camera's calibration."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError(f'it is larger than {_MAX_BYTES:,} bytes')
        # OpenCV's first line is not YAML. BaseLoader passes over its tags and runs nothing.
        text = path.read_bytes().replace(b'%YAML:1.0', b'')
        fields = yaml.load(text, Loader=yaml.BaseLoader)
        matrices = {
            letter: tuple(float(value) for value in fields[key]['data'])
            for key, (letter, _) in _MATRICES.items()
        }
        return Calibration(
            int(fields['image_width']),
            int(fields['image_height']),
            model=str.strip(fields.get('distortion_model', 'plumb_bob')),
            **matrices,
        )
    except OSError as error:
        raise InputError(f'{path}: {error.strerror}') from error
    except KeyError as error:
        raise InputError(f'{path}: not a ROS calibration file: it lacks {error}') from error
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        cause = ' '.join(str(error).split())
        raise InputError(f'{path}: not a ROS calibration file: {cause}') from error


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
    path.write_text(yaml.safe_dump(fields, sort_keys=False, default_flow_style=None))
