# Point VENV at an environment that you already have to spare the download of torch.
VENV ?= .venv
PYTHON ?= python3
EXTRAS ?= dev
BIN := $(abspath $(VENV))/bin
INSTALLED := $(CURDIR) $(EXTRAS) $(shell cksum < pyproject.toml)

.PHONY: install demo test check lint benchmark neo4j clean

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

test: install
	"$(BIN)/python" -m pytest -n 2 --dist loadgroup

# For use before each commit.
check: lint
	"$(BIN)/python" -m pytest -n 2 --dist loadgroup -m "not server"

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
