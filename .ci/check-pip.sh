#!/usr/bin/env bash
# Installed from a built wheel and from a git URL, the package trains and predicts without ROS.
. .ci/outside.sh

python3 -m venv venv
. venv/bin/activate
pip wheel --no-deps --wheel-dir dist "$source"
pip install dist/mesa_vision-*.whl
python -c "import importlib.util as u; assert not any(map(u.find_spec, ['rclpy', 'torch']))"
train_and_predict --features forest

pip uninstall --yes mesa_vision
pip install "git+file://$source"
pip check
on_terminal count predict counter.zip world/second_floor
# The pages' templates, scripts and styles came too.
installed="$(python -c 'import mesa_vision; print(*mesa_vision.__path__)')"
git -C "$source/mesa_vision" ls-files | (cd "$installed" && xargs ls > /dev/null)

# A build of ONNX Runtime for an accelerator is neither overwritten nor shadowed.
pip uninstall --yes mesa_vision onnxruntime
pip install onnxruntime-openvino
pip install "$source"
pip check
python -c "import importlib.metadata as m
assert m.packages_distributions()['onnxruntime'] == ['onnxruntime-openvino']"
on_terminal place predict places.zip world/second_floor
run_tests test/backbones/test_devices.py
