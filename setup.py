"""The pip route: the library and `mesa-vision`. colcon uses CMakeLists.txt, which adds ROS."""

import subprocess
import sys

from setuptools import setup

# .ci/check-ubuntu-22.04.sh runs the tests with exactly these floors. Humble's numpy 1.21 allows
# no numba after 0.57 and no ONNX Runtime after 1.12.
LIBRARIES = [
    'av>=16.0.0,<19',  # 19 drops `metadata_errors`, which lets a camera's malformed tags pass.
    'backports.zstd>=1.0.0; python_version < "3.14"',
    'coverage>=7.6.1',  # numba fails to import beside an older one, and colcon brings that.
    'defusedxml>=0.7.1',
    'flask>=2.0.1',
    'huggingface_hub>=0.34.0',
    'jinja2>=3.0.3',
    'llvmlite>=0.39.1',
    'lz4>=4.0.2',
    'matplotlib>=3.5.1',
    'mcap>=1.6.0',
    'msgspec>=0.18.6',
    'numba>=0.56.4,!=0.58.0',  # 0.58.0 installs beside Humble's numpy 1.21, then refuses it.
    'onnx>=1.14.0',
    'openpyxl>=3.0.9',
    'osqp>=1.0.1',
    'pillow>=11.3.0',
    'pillow-heif>=1.0.0',
    'platformdirs>=2.5.1',
    'protobuf>=3.20.2',
    'pyyaml>=5.3.1',
    'rosbags>=0.11.7',
    'safetensors>=0.4.0',
    'scikit-learn>=1.2.0',
    'scipy>=1.9.0',
    'simplejpeg>=1.7.6',
    'threadpoolctl>=3.1.0',
    'tifffile>=2023.7.10',
    'tqdm>=4.60.0',
    'werkzeug>=2.0.2',
]
ONNX_RUNTIME = 'onnxruntime>=1.12.1'


def ask_target(code: str) -> str:
    """Return what the code prints in the Python being installed into, or '' if it fails."""
    # -E looks past pip's build isolation, which works through PYTHONPATH.
    return subprocess.run([sys.executable, '-E', '-c', code], capture_output=True, text=True).stdout


def comes_from_elsewhere(module: str, distribution: str) -> bool:
    """Whether the Python being installed into has a module, but not from this distribution."""
    found = ask_target(f'import importlib.util as u; print(u.find_spec("{module}").origin or "")')
    version = ask_target(f'import importlib.metadata as m; print(m.version("{distribution}"))')
    return bool(found.strip()) and not version


def onnx_runtime() -> list[str]:
    """Keep a build for an accelerator, such as a Jetson's onnxruntime-gpu.

    All builds share one module, so PyPI's plain one would overwrite or shadow it.
    """
    if comes_from_elsewhere('onnxruntime', 'onnxruntime'):
        return []
    # Versions 1.21 and 1.22 are reported to abort on Jetsons and other ARM boards.
    return [
        f'{ONNX_RUNTIME}; platform_machine != "aarch64"',
        f'{ONNX_RUNTIME},!=1.21.*,!=1.22.*; platform_machine == "aarch64"',
    ]


def numpy_and_opencv() -> list[str]:
    """Keep a robot's own numpy and OpenCV, because its cv_bridge is compiled against them.

    pip cannot see an OpenCV that came from apt. It would add PyPI's, and numpy 2 with it.
    """
    numpy = ask_target('import numpy; print(numpy.__version__, end="")')
    if comes_from_elsewhere('cv2', 'opencv-python-headless'):
        return [f'numpy=={numpy}']
    held = numpy.startswith('1.')
    return [f'numpy=={numpy}' if held else 'numpy>=1.21.5', 'opencv-python-headless>=4.5.4']


setup(install_requires=LIBRARIES + onnx_runtime() + numpy_and_opencv())
