#!/usr/bin/env bash
# A robot's route, with Debian 12's old libraries for its system and the wheels for its ROS:
# nothing is upgraded, the library's tests pass, and the nodes run from a colcon workspace.
. .ci/outside.sh

# What rosdep would install: these keys are also the names of Debian's packages.
mapfile -t packages < <(grep -oP '(?<=<exec_depend>)python3-[^<]+' "$source/package.xml")
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
  g++ iproute2 make python3-dev "${packages[@]}" > /dev/null

/usr/bin/python3 -m venv --system-site-packages venv
. venv/bin/activate
own="$(versions numpy cv2 numba scipy sklearn)"
pip install "$source"
test_library
train_and_predict --features sift

# In place of `source /opt/ros/$ROS_DISTRO/setup.bash`.
pip install --requirement "$source/requirements-ros.txt"
sed -i 's#"/opt/python/[^"]*"#""#' venv/share/*/cmake/*_generator_pyExport.cmake
export AMENT_PREFIX_PATH="$VIRTUAL_ENV" CMAKE_PREFIX_PATH="$VIRTUAL_ENV"
diff <(echo "$own") <(versions numpy cv2 numba scipy sklearn)

(cd ws && python -m colcon build > /dev/null)
# From here on, only what colcon installed can answer.
pip uninstall --yes mesa_vision
rm -r ws/src ws/build
set +u
. ws/install/setup.bash
set -u
mesa-vision count predict counter.zip world/second_floor

export nodes="$work/ws/install/mesa_vision/lib/mesa_vision"
test -f "$nodes/../../share/mesa_vision/launch/robot.launch.py"
"$isolated" timeout 300 bash -e << 'END'
"$nodes/trainer" --ros-args -p data:=world/first_floor -p output:=trained.zip
"$nodes/vision" --ros-args \
  -p density_counter:model:=trained.zip -p place_classifier:model:=places.zip &
trap "kill $!; wait" EXIT
"$nodes/replay" --ros-args -p source:=world/second_floor -p output:=replayed \
  -p labels:=world/second_floor_labels.csv -p dots:=world/second_floor_dots
END
