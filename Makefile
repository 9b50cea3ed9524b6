# `make reproduce` and `make test` need only Python 3.11 or later. ARGS goes to the command.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV_VERSION := 0.14.0

# CuPy comes with an NVIDIA driver: for CUDA 13 from driver 580 on, and for CUDA 12 before.
DRIVER := $(shell nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null | sed -n '1s/^\([0-9]*\)\..*/\1/p')
PINS := envs/$(if $(DRIVER),$(shell test $(DRIVER) -ge 580 && echo cuda || echo cuda12),cpu).txt
READY := $(VENV)/.ready-$(notdir $(PINS))

.PHONY: reproduce test lint pins

reproduce: $(READY)
	@$(BIN)/hsilab reproduce $(ARGS)

test: $(READY)
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow

$(READY): $(PINS) pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv==$(UV_VERSION)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r $(PINS) -e .
	touch $@

COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
	pyproject.toml --group dev --extra workflow --extra opencl --extra slurm

pins:
	$(COMPILE) --group nvrtc -o envs/cpu.txt
	$(COMPILE) --extra cuda -o envs/cuda.txt
	$(COMPILE) --extra cuda12 -o envs/cuda12.txt
