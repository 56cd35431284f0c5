PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: demo test lint wheel gpu

demo: $(READY)
	$(BIN)/explore57 fit --config demo
	@echo "To use these commands, first run:  source $(BIN)/activate"

test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal -q

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: $(READY)
	rm -rf build dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	.ci/check-install dist/*.whl

gpu: $(READY)
	$(BIN)/pytest -q tests/modules/test_cuda.py
	$(BIN)/python benchmarks/speed.py --config atari --steps 1_000_000

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[minigrid,dev]"
	touch $@
