# Point VENV at an environment that you already have to spare the download of torch.
VENV ?= .venv
PYTHON ?= python3
EXTRAS ?= dev
BIN := $(abspath $(VENV))/bin
PYTEST := "$(BIN)/python" -m pytest -n 2 --dist loadgroup --durations 10
INSTALLED := $(CURDIR) $(EXTRAS) $(shell cksum < pyproject.toml)

.PHONY: install demo test test-rest test-all gpu check lint benchmark neo4j clean

install:
	@test -x "$(BIN)/python" || $(PYTHON) -m venv "$(VENV)"
	@grep -qsxF "$(INSTALLED)" "$(VENV)/kg-lnn.stamp" || { \
		"$(BIN)/python" -m pip install --quiet --editable ".[$(EXTRAS)]" && echo "$(INSTALLED)" > "$(VENV)/kg-lnn.stamp"; }

demo: install
	"$(BIN)/python" examples/family.py demo
	"$(BIN)/python" examples/company.py demo
	"$(BIN)/kg-lnn" learn demo/family.tsv -o demo/rules.json
	"$(BIN)/kg-lnn" rules demo/rules.json --target aunt --target brother --words
	"$(BIN)/kg-lnn" infer demo/rules.json demo/family.tsv -o demo/new.tsv
	@head -n 8 demo/new.tsv

# No server, and a quarter of each property's examples.
test: install
	KG_LNN_QUICK=1 $(PYTEST) -m "not server and not slow"

# What `test` leaves out.
test-rest: install
	$(PYTEST) -m "server or slow or hypothesis"

test-all: install
	$(PYTEST)

gpu: install
	"$(BIN)/python" -c "import torch; torch.cuda.is_available() or exit('torch finds no CUDA GPU')"
	KG_LNN_QUICK=1 $(PYTEST) -m gpu
	"$(BIN)/python" benchmarks/devices.py

# For use before each commit.
check: lint test

# mypy and import-linter cannot follow the folder mapping in pyproject.toml, so they read an installed copy.
lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	rm -rf build
	"$(BIN)/python" -m pip install --quiet --no-deps --target build/typed .
	cd build/typed && "$(BIN)/mypy" --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache kg_lnn
	cd build/typed && "$(BIN)/lint-imports" ../../.importlinter --no-cache

benchmark: install
	"$(BIN)/python" benchmarks/accuracy.py

# A server on loopback for trying things by hand. It needs Java and Maven.
neo4j: install
	"$(BIN)/python" tests/servers/neo4j_server.py

# Also drops the compiled kernels.
clean:
	rm -rf build demo
	find kg_lnn connectors cli tests -name __pycache__ -prune -exec rm -r {} +
