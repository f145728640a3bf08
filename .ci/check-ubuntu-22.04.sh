#!/usr/bin/env bash
# A robot's route with the Python and the libraries of Ubuntu 22.04 (Humble), which has no ROS
# wheels. Then the core's tests, with the oldest version of each library that setup.py allows.
. .ci/outside.sh

enter_ubuntu 22.04 3.10
pip install "$source"
check_system_is_kept
train_and_predict

mapfile -t floors < <(sed -nE "s/^[A-Z_= ]+'([^>]+)>=([0-9.]+).*/\1==\2/p" "$source/setup.py")
pip install numpy==1.21.5 "${floors[@]}"
check_system_is_kept
run_tests test/backbones test/camera test/data test/mapping test/released test/places/test_model.py \
  test/counting/test_{learner,mesa,model,truth}.py
