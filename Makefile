PYTHON ?= python3.14
BIN := .venv/bin
READY := .venv/.ready
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: demo test lint wheel speed gpu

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

SPEED := $(BIN)/python benchmarks/speed.py
# The first row has the 256 emulators that the preset's own budget gets on two cores or more.
speed: $(READY)
	$(SPEED) --config atari --data.num_envs 256 --steps 80_000
	$(SPEED) --config atari --steps 45_000
	$(SPEED) --config atari-small --data.env ALE/Seaquest-v5 --steps 40_000
	$(SPEED) --config minigrid --steps 20_000
	$(SPEED) --config minigrid --data.env MiniGrid-FourRooms-v0 --data.num_envs 64 --data.batch_size 64 \
		--model.network.state 256 --steps 20_000
	$(SPEED) --data.env tasks:Maze-v0 --steps 30_000
	$(BIN)/python benchmarks/growth.py
	$(BIN)/python benchmarks/commands.py

gpu: $(READY)
	$(BIN)/pytest -q tests/modules/test_cuda.py
	$(BIN)/python benchmarks/speed.py --config atari --steps 1_000_000

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[minigrid,dev]"
	touch $@
