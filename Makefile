PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# Many tests wait for a server, so there is one process more than there are cores on a small machine.
PARALLEL ?= --numprocesses 3 --dist loadfile

.PHONY: run test quick-test postgresql-test deployment-test lowest-test lint bench openapi image-test lock

run: $(INSTALLED)
	$(BIN)/markova serve

test: lint
	$(BIN)/pytest -q $(PARALLEL)

# The library's quickest tests, which start no server: under 30 s once the kernels are compiled
quick-test: $(INSTALLED)
	$(BIN)/pytest -q tests/model tests/planning/test_textbook.py tests/planning/test_conformance.py \
		tests/planning/test_operators.py tests/simulators tests/learning/test_update_rules.py

# The service's tests again, on a PostgreSQL that they start
postgresql-test: $(INSTALLED)
	$(BIN)/pytest -q $(PARALLEL) --postgresql tests/service

# The manifest's containers on PostgreSQL, a full disk, a read-only root, and installing with pip
deployment-test: $(INSTALLED)
	$(BIN)/pytest -q --postgresql tests/deployment

# Tests that use every dependency, at the lowest version that pyproject.toml allows
lowest-test: $(INSTALLED)
	PYTHON=$(PYTHON) tests/deployment/lowest $(BIN)/uv

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every suite, or some: make bench SUITES="discounted http"
bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(SUITES)

# Rewrites the document that the tests compare with the code.
openapi: $(INSTALLED)
	$(BIN)/markova openapi > openapi/openapi.json

# Builds the image with buildah and runs the service in it: make image-test [BASE=python:3.12-slim]
image-test:
	tests/image/run $(BASE)

# Pins what pyproject.toml asks for, on every supported Python.
lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
