"""Whatever the package imports is declared, with a floor."""

import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

from test_imports import MODULES, imports, is_ros

ROOT = Path(__file__).parents[1]
LIBRARIES = re.findall(r"^[A-Z_= ]+'(.+)'", (ROOT / 'setup.py').read_text(), re.MULTILINE)

# setup.py treats numpy and OpenCV apart, and the extras bring the next three.
ELSEWHERE = {'cv2', 'numpy', 'distributed', 'torch', 'transformers', 'mesa_vision'}
STANDARD = {*sys.stdlib_module_names, 'compression'}  # Python has the last one since 3.14.


def normalised(name):
    return re.sub(r'[-_.]', '-', name.lower())


def test_every_library_has_a_floor():
    assert len(LIBRARIES) > 10
    assert [library for library in LIBRARIES if '>=' not in library] == []


def test_every_imported_library_is_declared():
    declared = {normalised(library.partition('>=')[0]) for library in LIBRARIES}
    names = {name.split('.')[0] for path in MODULES for name in imports(path) if not is_ros(name)}
    providers = packages_distributions()
    undeclared = {
        name
        for name in names - ELSEWHERE - STANDARD
        if not any(normalised(each) in declared for each in providers.get(name, [name]))
    }
    assert undeclared == set()


def test_every_imported_ros_package_is_declared():
    declared = set(re.findall(r'depend>(\w+)<', (ROOT / 'package.xml').read_text()))
    names = {name.split('.')[0] for path in MODULES for name in imports(path) if is_ros(name)}
    assert names - declared <= {'mesa_vision'}
