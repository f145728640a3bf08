# Sourced by the checks, which work on a copy of the project in a temporary folder.
set -euo pipefail
unset PYTHONPATH VIRTUAL_ENV
export MESA_VISION_DATA="${MESA_VISION_DATA:-$(realpath ../shared/data)}"
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# These checks share the machine with the tests, and compile only the modules that they import.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PIP_COMPILE=0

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

# Makes and activates a robot's virtual environment on the Ubuntu release $1, whose Python is $2.
# The libraries that apt would have installed lie outside it, where pip cannot change them.
enter_ubuntu() {
  if ! PYENV_VERSION="$2" "python$2" -m venv venv 2> /dev/null; then
    micromamba create --quiet --yes --prefix "$work/python" --channel conda-forge "python=$2"
    python/bin/python -m venv --clear venv
  fi
  . venv/bin/activate
  pip install --no-deps --target system --requirement "$source/.ci/ubuntu-$1.txt"
  rm -r system/opencv_python_headless-*.dist-info  # apt's OpenCV has no record that pip reads.
  echo "$work/system" > "venv/lib/python$2/site-packages/system.pth"
  pip uninstall --yes pip setuptools 2> /dev/null  # Ubuntu's own versions take over.
  pip() { python -m pip "$@"; }
}

# Runs `mesa-vision` on a terminal, where it draws progress bars, and shows the output if it fails.
on_terminal() {
  script --quiet --return --command "stty cols 80 rows 24; mesa-vision ${*@Q}" terminal.log \
    > /dev/null || { cat terminal.log; return 1; }
}

# Leaves counter.zip and places.zip, trained on world/. Arguments go to `count train`.
train_and_predict() {
  [ -d world ] || python -c "import runpy
write_world = runpy.run_path('$source/benchmarks/single_rooms.py')['write_world']
write_world('world', size=(160, 120), frames_per_room=3)"
  on_terminal count train world/first_floor -o counter.zip "$@"
  on_terminal count evaluate counter.zip world/first_floor --report report
  on_terminal count predict counter.zip world/second_floor --csv counts.csv
  on_terminal place train world/first_floor -o places.zip
  on_terminal place predict places.zip world/second_floor --csv places.csv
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

# Runs pytest with these arguments, in the Python that is active.
run_tests() {
  pip install hypothesis psutil pytest pytest-timeout
  (cd "$source" && PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "$isolated" python -m pytest --quiet "$@")
}

# Fails unless Python still finds the system's numpy and OpenCV, which cv_bridge is built against.
check_system_is_kept() {
  python -c "import cv2, numpy
assert all(m.__file__.startswith('$work/system/') for m in (cv2, numpy)), (cv2, numpy)"
}
