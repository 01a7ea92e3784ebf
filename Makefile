# Each target sets up what it needs in $(VENV). Only Python 3.11 or later and make are required.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CONSTRAINTS ?= constraints.txt

.PHONY: demo test test-newest wheel bench model first-model clean

demo: $(VENV)/has-plot
	@rm -rf demo && mkdir demo
	@PATH="$(abspath $(BIN)):$$PATH" sh examples/demo.sh

test: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

# Test the newest versions that pyproject.toml allows. If they pass, they become the tested ones.
test-newest:
	rm -rf $(VENV)-newest
	$(MAKE) test VENV=$(VENV)-newest CONSTRAINTS=
	$(VENV)-newest/bin/python -m pip freeze --exclude-editable > constraints.txt

# Build dist/*.whl and check that it works when installed alone, away from the checkout.
wheel: $(BIN)/python
	rm -rf build dist
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .
	PYTHON=$(PYTHON) sh .ci/check-install dist/*.whl

# make bench ARGS="thumbnails threads" runs only those sections.
bench: $(VENV)/has-eye
	$(BIN)/python benchmarks/speed.py $(ARGS)

# Train changes to the built-in photo-1, as photo-2 was made, into photo-2.pcam.
model: $(VENV)/has-plot
	$(if $(PHOTOS),,$(error Name a folder of lossless photos: make model PHOTOS=folder))
	$(BIN)/python -m tools.photo_model.second "$(PHOTOS)"

# Train a photo model from nothing, as photo-1 was made, into photo.pcam.
first-model: $(VENV)/has-plot
	$(if $(PHOTOS),,$(error Name a folder of lossless photos: make first-model PHOTOS=folder))
	$(BIN)/python -m tools.photo_model "$(PHOTOS)"

clean:
	rm -rf build demo dist *.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

# has-X records that the package is installed with its extra X.
$(VENV)/has-%: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(addprefix --constraint ,$(CONSTRAINTS)) --editable ".[$*]"
	@touch $@
