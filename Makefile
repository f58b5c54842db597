PYTHON ?= python3
VENV := .venv
INSTALLED := $(VENV)/installed

.PHONY: install demo test lint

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
	$(VENV)/bin/python -m pytest --numprocesses 2 --dist loadfile

lint: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
