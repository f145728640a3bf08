# Every target sets up what it needs in .venv. A sourced ROS wins over the wheels.
PYTHON ?= python3
VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
ROS := $(if $(and $(ROS_DISTRO),$(AMENT_PREFIX_PATH)),$(ROS_DISTRO),wheels)

IN_VENV := PATH="$(BIN):$$PATH" \
	AMENT_PREFIX_PATH="$(VENV)$(if $(AMENT_PREFIX_PATH),:$(AMENT_PREFIX_PATH))" \
	LD_LIBRARY_PATH="$(VENV)/lib$(if $(LD_LIBRARY_PATH),:$(LD_LIBRARY_PATH))"
PIP := .venv/bin/python -m pip install --quiet

# Builds a ROS package into .venv. The arguments are its folder, its name and options for CMake.
BUILD = export $(IN_VENV) && \
	cmake -S $(1) -B .venv/build/$(2) $(3) --log-level=ERROR -Wno-dev -DBUILD_TESTING=OFF \
		-DCMAKE_INSTALL_PREFIX="$(VENV)" -DCMAKE_INSTALL_MESSAGE=NEVER \
		-DPython3_EXECUTABLE="$(BIN)/python" -DCMAKE_PREFIX_PATH="$$(echo $$AMENT_PREFIX_PATH | tr : ';')" && \
	cmake --build .venv/build/$(2) --parallel 4 --target install > .venv/build/$(2)/log

.PHONY: setup setup-torch demo test lint bench

setup: .venv/.messages .venv/.weights $(if $(filter wheels,$(ROS)),.venv/.tf2_msgs .venv/.vision_msgs)

# PyTorch is large, and only the tests of `--features cnn` and of the DINOv2 graph need it.
setup-torch: .venv/.torch

demo: setup
	@$(IN_VENV) mesa-vision demo

# A ROS distribution brings pytest plugins that break under a current pytest.
test: setup
	@$(IN_VENV) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest $(ARGS)

lint: .venv/.library
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	bash .ci/check-javascript.sh

bench: setup
	@$(IN_VENV) python -m benchmarks $(ARGS)

# An environment made for another ROS is started afresh.
.venv/.ros-$(ROS): requirements-ros.txt
	@echo '#include <Python.h>' | c++ -fsyntax-only -x c++ - \
		-I"$$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')" || \
		{ echo 'Building the messages needs g++ and the Python headers (python3-dev).'; false; }
ifeq ($(ROS),wheels)
	@test "$$(uname -sm)" = 'Linux x86_64' || \
		{ echo 'The ROS wheels are for Linux on x86-64. Source a ROS 2 distribution first.'; false; }
	$(PYTHON) -m venv $(if $(filter-out $@,$(wildcard .venv/.ros-*)),--clear) .venv
	$(PIP) -r requirements-ros.txt
	@# The wheels' CMake exports name a Python on the machine that built them.
	sed -i 's#"/opt/python/[^"]*"#""#' .venv/share/*/cmake/*_generator_pyExport.cmake
else
	@$(PYTHON) -c 'import rclpy.node' || \
		{ echo 'Set PYTHON to the Python that ROS $(ROS) was built for.'; false; }
	$(PYTHON) -m venv $(if $(filter-out $@,$(wildcard .venv/.ros-*)),--clear) \
		--system-site-packages .venv
endif
	touch $@

# In compat mode the checkout is on sys.path, where it joins the generated message packages.
.venv/.library: .venv/.ros-$(ROS) setup.py setup.cfg
	$(PIP) 'pip>=23'
	$(PIP) --config-settings editable_mode=compat --editable '.[dev,cluster]'
	touch $@

.venv/.messages: .venv/.library CMakeLists.txt package.xml $(wildcard msg/*)
	@echo 'building the messages'
	@$(call BUILD,.,mesa_vision,-DEDITABLE=ON)
	touch $@

.venv/.tf2_msgs .venv/.vision_msgs: .venv/.%: .venv/.library
	@$(call BUILD,wheels/$*,$*)
	touch $@

# Without a network the set-up still serves counting, and the next run tries again.
.venv/.weights: | .venv/.library
	-.venv/bin/python -c 'from mesa_vision.backbones import dinov2; dinov2.fetch_weights()' && touch $@

# The tests have no network, so this fetches MobileNet, and DINOv2's files for transformers.
.venv/.torch: .venv/.library
	$(PIP) --config-settings editable_mode=compat --editable '.[dev-torch]'
	HF_HUB_DISABLE_TELEMETRY=1 .venv/bin/python -c "import transformers; \
		from mesa_vision.backbones.dinov2 import REPOSITORY, REVISION; \
		transformers.AutoModel.from_pretrained(REPOSITORY, revision=REVISION)"
	.venv/bin/python -c 'from mesa_vision.backbones import mobilenet; mobilenet.fetch_kernels()'
	touch $@
