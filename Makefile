PYTHON ?= python3
VENV := .venv
INSTALLED := $(VENV)/installed
PYTEST := $(VENV)/bin/python -m pytest --numprocesses 2 --dist loadfile
# What a machine with torch, torchaudio, numpy, sacrebleu, safetensors and their dependencies still lacks.
WHEELS := fairseq supar hydra-core omegaconf antlr4-python3-runtime==4.8 PyYAML bitarray dill nltk defusedxml click joblib cloudpickle subword-nmt \
	langcodes sentencepiece

.PHONY: install demo test test-integration test-system test-cuda lint gpu-check wheels

install: $(INSTALLED)

# pip 24.1 and later refuse the metadata of omegaconf 2.0, which fairseq needs.
$(INSTALLED): setup.py constraints.txt fairseq_syntax_compat.pth
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install "pip<24.1"
	$(VENV)/bin/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(VENV)/bin/fairseq-syntax demo

test: install
	$(PYTEST) tests/unit

test-integration: install
	$(PYTEST) tests/integration

test-system: install
	$(PYTEST) tests/system

# The simulated GPU stays in a process once it is registered, so these tests have their own.
test-cuda: install
	$(PYTEST) --dist load -p simulated_cuda.device tests/simulated_cuda

lint: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache
	shellcheck --check-sourced --external-sources recipes/*.sh benchmarks/results/*.sh .ci/run

# With a wheels folder, this needs no network and uses the torch of $(PYTHON). pip 24.1 would refuse to install them.
ifneq ($(wildcard wheels/*.whl),)
gpu-check:
	site=$$(mktemp -d) && trap 'rm -r "$$site"' EXIT && \
	for wheel in wheels/*.whl; do $(PYTHON) -m zipfile --extract "$$wheel" "$$site" || exit; done && \
	PYTHONPATH="$$site" $(PYTHON) -m benchmarks.gpu $(ARGS)
else
gpu-check: install
	$(VENV)/bin/python -m benchmarks.gpu $(ARGS)
endif

wheels:
	$(PYTHON) -m venv --clear build/wheels-venv
	build/wheels-venv/bin/python -m pip install "pip<24.1"
	build/wheels-venv/bin/python -m pip wheel --no-deps --constraint constraints.txt --wheel-dir wheels $(WHEELS)
