# Each target first installs what it needs: Debian packages, and Python packages into .venv.

PYTHON ?= python3
BUILD ?= build
VENV ?= .venv
CMAKE_OPTIONS ?=
CONFORMANCE ?= ../shared/conformance/check.py
BENCH_MODELS ?= $(BUILD)/bench-models
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/targets/*.cc)))

python := $(abspath $(VENV))/bin/python
run := PYTHONPATH=$(abspath $(BUILD))/python PATH="$(abspath $(BUILD))/bin:$$PATH" $(python)
run_with_text := $(subst PYTHONPATH=,PYTHONPATH=$(abspath $(VENV))/text:,$(run))
configure = cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DPython_EXECUTABLE=$(python) \
	-DFUSELINE_BUILD_PYTHON=ON $(CMAKE_OPTIONS)
# A build with the sanitizer that is named, address or thread, in a folder of its own.
configure_sanitized = cmake -S . -B $(BUILD)-$(1) -G Ninja --log-level=WARNING \
	-DCMAKE_CXX_COMPILER=clang++-19 -DFUSELINE_SANITIZE=$(1)
# In the build folder with this suffix, builds these targets and runs the tests that match.
run_tests = cmake --build $(BUILD)-$(1) --parallel $(shell nproc) --target $(2) && \
	ctest --test-dir $(BUILD)-$(1) --output-on-failure --parallel $(shell nproc) -R '$(3)'
# A test starts workers in the child of a fork, which ThreadSanitizer forbids by default.
export TSAN_OPTIONS ?= die_after_fork=0
threaded_tests := core_test kernels_test runtime_test compiler_test eager_test serving_test
# Python itself is not instrumented, and frees little at its exit. The runtime has to find C++'s too.
preload_asan = ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc \
	LD_PRELOAD="$$(clang++-19 -print-file-name=libclang_rt.asan-$$(uname -m).so) libstdc++.so.6"
# Ninja's default is two more jobs than cores, which gains nothing and costs memory.
compile := cmake --build $(BUILD) --parallel $(shell nproc)

.PHONY: bench build build-all clean demo deps docs format fuzz lint sanitize sanitize-quick serve \
	test test-arm test-container wheel
.NOTPARALLEL:

# One program, in a build of its own that is quick to compile: see cmake/DemoOnly.cmake.
demo:
	@tools/install-packages demo
	cmake -S . -B $(BUILD)-demo -G Ninja --log-level=WARNING -DFUSELINE_DEMO_ONLY=ON \
		-DFUSELINE_BUILD_TESTS=OFF $(CMAKE_OPTIONS)
	cmake --build $(BUILD)-demo --parallel $(shell nproc) --target demo
	@$(BUILD)-demo/demo

# The example model as "demo", on ports 8500 (gRPC) and 8501 (REST). SERVE_FLAGS adds flags.
serve: build
	@mkdir -p $(BUILD)/demo && ln -sfn $(abspath examples/demo/model) $(BUILD)/demo/1
	$(BUILD)/bin/fuseline-server --port=8500 --rest_api_port=8501 --model_name=demo \
		--model_base_path=$(abspath $(BUILD))/demo $(SERVE_FLAGS)

test: build-all $(VENV)/text.installed
	ctest --test-dir $(BUILD) --output-on-failure --parallel $(shell nproc)
	$(run) -m pytest -q
	$(run_with_text) -m pytest -q tests/text

# The library, the command, the server and the Python package.
build: deps $(VENV)/build.installed
	$(configure) -DFUSELINE_BUILD_TESTS=OFF
	$(compile)

# With the tests, benchmarks and C++ examples too.
build-all: deps $(VENV)/build.installed $(VENV)/tensorflow-extras.installed
	@tools/install-packages test
	$(configure) -DFUSELINE_BUILD_TESTS=ON
	$(compile)

bench: build-all $(VENV)/peers.installed
	$(run) bench/models/build.py $(BENCH_MODELS)
	$(BUILD)/bench/kernel_benchmarks --benchmark_filter=peak
	$(run) bench/models/compare.py $(BENCH_MODELS) --chart $(BUILD)/performance.svg

# Each of FUZZ_TARGETS in turn, for FUZZ_SECONDS. The corpus is kept, so runs add up.
fuzz: deps $(VENV)/tensorflow-extras.installed
	@tools/install-packages test sanitize
	$(call configure_sanitized,address)
	cmake --build $(BUILD)-address --parallel $(shell nproc) --target $(FUZZ_TARGETS:%=fuzz_%)
	$(python) tests/fuzz/make_seeds.py $(BUILD)-address/fuzz/seeds
	$(python) tests/fuzz/run.py $(BUILD)-address/fuzz --seconds $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# The C++ tests and the conformance cases under AddressSanitizer and UBSan, and the tests that use
# threads under ThreadSanitizer.
sanitize: deps $(VENV)/build.installed
	@tools/install-packages test sanitize
	$(call configure_sanitized,address) -DPython_EXECUTABLE=$(python) -DFUSELINE_BUILD_PYTHON=ON
	$(call run_tests,address,test_programs fuzz_replay _core,_test$$|fuzz_replay)
	for cases in $(wildcard $(addprefix $(dir $(CONFORMANCE)),cases wider)); do \
		$(preload_asan) PYTHONPATH=$(BUILD)-address/python \
			$(python) $(CONFORMANCE) --cases $$cases || exit; \
	done
	$(call configure_sanitized,thread)
	$(call run_tests,thread,$(threaded_tests),^($(subst $() ,|,$(threaded_tests)))$$)

# The part of that which takes no long build: the core and the kernels, and the thread pool.
sanitize-quick: deps
	@tools/install-packages test sanitize
	$(call configure_sanitized,address)
	$(call run_tests,address,core_test kernels_test,^(core|kernels)_test$$)
	$(call configure_sanitized,thread)
	$(call run_tests,thread,core_test,^core_test$$)

# The core's and the kernels' tests for 64-bit Arm, under an emulator.
test-arm: deps
	@tools/install-packages arm
	tools/fetch-arm-libraries $(BUILD)-arm/libraries
	cmake -S . -B $(BUILD)-arm -G Ninja --log-level=WARNING --toolchain cmake/EmulatedArm.cmake \
		-DFUSELINE_KERNELS_ONLY=ON $(CMAKE_OPTIONS)
	$(call run_tests,arm,test_programs,_test$$)

# The Dockerfile's steps and its entry point, in a bare Debian root. It needs root, and no engine.
test-container: build-all
	@tools/install-packages container
	$(python) tools/chroot_image.py $(BUILD)/image build --build-arg CMAKE_OPTIONS="$(CMAKE_OPTIONS)"
	unshare --net env IMAGE=$(BUILD)/image $(run) -m pytest -q tests/container

wheel: deps $(VENV)/build.installed $(VENV)/wheel.installed
	CMAKE_ARGS="$(CMAKE_OPTIONS)" $(python) tools/build_wheel.py dist

deps:
	@tools/install-packages build server

lint: build-all $(VENV)/lint.installed
	@tools/install-packages lint
	BUILD=$(BUILD) VENV=$(VENV) tools/lint

format: $(VENV)/lint.installed
	@tools/install-packages lint
	git ls-files -z '*.c' '*.cc' '*.h' '*.proto' | xargs -0 clang-format-19 -i
	$(VENV)/bin/ruff format --quiet .

# The pages that are generated from the registries.
docs: build
	$(run) tools/list_ops.py > docs/ops.md
	$(run) tools/list_keras_layers.py > docs/keras-layers.md
	$(run) tests/python/eager/test_reference.py

clean:
	rm -rf $(BUILD) $(addprefix $(BUILD)-,address arm demo thread) build-wheel dist $(VENV)

$(VENV)/pyvenv.cfg: | deps
	$(PYTHON) -m venv $(VENV)

$(VENV)/%.installed: tools/requirements/%.txt | $(VENV)/pyvenv.cfg
	@echo "Installing into $(VENV): $$(grep -v '^#' $< | sed 's/[^a-z-].*//' | xargs)"
	@$(python) -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

# These ask for the GPU build of TensorFlow, which would overwrite the CPU one.
$(VENV)/tensorflow-extras.installed: $(VENV)/test.installed
	@echo "Installing into $(VENV): tf-keras tensorflow-serving-api"
	@$(python) -m pip install --quiet --disable-pip-version-check --no-deps tf-keras==2.19.0 \
		tensorflow-serving-api==2.19.1
	@touch $@

# TensorFlow Text loads only into the GPU build of TensorFlow, so the two get a folder of their own.
$(VENV)/text.installed: tools/requirements/text.txt $(VENV)/test.installed
	@echo "Installing into $(VENV)/text: tensorflow tensorflow-text sentencepiece"
	@$(python) -m pip install --quiet --disable-pip-version-check --no-deps --upgrade \
		--target $(VENV)/text -r $<
	@touch $@

# OpenVINO asks for a package that reports its use, and does not need it.
$(VENV)/peers.installed: $(VENV)/bench.installed
	@echo "Installing into $(VENV): openvino tf2onnx"
	@$(python) -m pip install --quiet --disable-pip-version-check --no-deps openvino tf2onnx
	@touch $@
