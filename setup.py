"""The pip route: the library and `mesa-vision`. colcon uses CMakeLists.txt, which adds ROS."""

import subprocess
import sys

from setuptools import setup

LIBRARIES = [
    'defusedxml',
    'flask>=2.0',
    'huggingface_hub',
    'jinja2',
    'matplotlib',
    'numba>=0.56,!=0.58.0',  # 0.58.0 installs beside Humble's numpy 1.21, then refuses it.
    'onnx',
    'onnxruntime',
    'osqp>=1',
    'pillow>=9',
    'platformdirs',
    'pyyaml',
    'rosbags>=0.10',
    'safetensors',
    'scikit-learn>=1.2',
    'scipy',
    'threadpoolctl',
    'tqdm',
]


def ask_target(code: str) -> str:
    """Return what the code prints in the Python being installed into, or '' if it fails."""
    # -E looks past pip's build isolation, which works through PYTHONPATH.
    return subprocess.run([sys.executable, '-E', '-c', code], capture_output=True, text=True).stdout


def numpy_and_opencv() -> list[str]:
    """Keep a robot's own numpy and OpenCV, because its cv_bridge is compiled against them.

    pip cannot see an OpenCV that came from apt. It would add PyPI's, and numpy 2 with it.
    """
    numpy = ask_target('import numpy; print(numpy.__version__, end="")')
    has_opencv = ask_target('import cv2; print("yes")')
    from_pypi = ask_target(
        'import importlib.metadata as m; print(m.version("opencv-python-headless"))'
    )
    if has_opencv and not from_pypi:
        return [f'numpy=={numpy}']
    held = numpy.startswith('1.')
    return [f'numpy=={numpy}' if held else 'numpy>=1.21', 'opencv-python-headless>=4.5']


setup(install_requires=LIBRARIES + numpy_and_opencv())
