#!/usr/bin/env bash
# The library's tests with the Python, numpy and OpenCV of ROS 2 Humble.
. .ci/outside.sh

if ! PYENV_VERSION=3.10 python3.10 -m venv venv 2> /dev/null; then
  micromamba create --quiet --yes --prefix "$work/python" --channel conda-forge python=3.10
  python/bin/python -m venv --clear venv
fi
. venv/bin/activate
pip install --upgrade pip
pip install numpy==1.21.5 opencv-python-headless==4.5.4.60
own="$(versions numpy cv2)"

pip install "$source"
test_library
diff <(echo "$own") <(versions numpy cv2)
