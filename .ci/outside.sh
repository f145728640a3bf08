# Sourced by the checks, which work on a copy of the project in a temporary folder.
set -euo pipefail
unset PYTHONPATH VIRTUAL_ENV
export MESA_VISION_DATA="${MESA_VISION_DATA:-$(realpath ../shared/data)}"
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

isolated="$PWD/.ci/isolated"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

# A repository of the working tree as it is now, without what git ignores.
source="$work/ws/src/mesa_vision"
git init --quiet --initial-branch=main "$source"
git --git-dir="$source/.git" --work-tree=. add --all
git -C "$source" -c user.name=ci -c user.email=ci@localhost commit --quiet --message=copy
git -C "$source" reset --quiet --hard
cd "$work"

# Leaves counter.zip and places.zip, trained on world/. Arguments go to `place train`.
train_and_predict() {
  rm -rf world
  python -c "from mesa_vision.demo.world import write_world
write_world('world', size=(160, 120), frames_per_room=3)"
  mesa-vision count train world/first_floor -o counter.zip
  mesa-vision count evaluate counter.zip world/first_floor --report report
  mesa-vision count predict counter.zip world/second_floor --csv counts.csv
  mesa-vision place train world/first_floor -o places.zip "$@"
  mesa-vision place predict places.zip world/second_floor --csv places.csv
  python - << 'END'
import csv

import cv2
import numpy as np

import mesa_vision

counts, places = (list(csv.DictReader(open(name))) for name in ('counts.csv', 'places.csv'))
assert len(counts) == len(places) == 12
assert places[0]['label'] == 'Corridor', places[0]
image = cv2.imread(f'world/second_floor_dots/{counts[0]["image"]}.png')
(count,) = mesa_vision.load('counter.zip').predict([image])
assert count > 5 and np.isclose(count, float(counts[0]['count']), atol=0.01), (count, counts[0])
END
}

# The tests that need no ROS, with the Python that is active.
test_library() {
  pip install hypothesis psutil pytest pytest-timeout 'dask[distributed]'
  export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
  (cd "$source" && "$isolated" python -m pytest --quiet --ignore=test/nodes)
}

# Which copy of each named module Python finds, and its version.
versions() {
  python -c "import sys
for module in map(__import__, sys.argv[1:]): print(module.__file__, module.__version__)" "$@"
}
