# Each target sets up its environment and rebuilds the kernels when it needs to.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/dev.stamp
BENCH_INSTALLED := .venv/bench.stamp
BUILT := build/kernels.stamp
DEMO := build/demo
FLOORS ?= build/floors
SOURCES := $(shell find aiostream_mr -name '*.py')
KERNEL_SOURCES := $(shell find aiostream_mr -name '*_kernel.py' -o -path '*/inline/*.py')

.PHONY: demo test test-floors lint chaos bench

# It needs none of the tools for development, so it has an environment of its own.
demo: $(DEMO)/demo.stamp
	@$(DEMO)/bin/python examples/demo.py

test: $(BUILT)
	$(BIN)/pytest -n auto --dist loadgroup
	INTERPRET_KERNELS=1 $(BIN)/pytest -n auto -m kernels

# For example: make test-floors ARGS='-n 1 tests/formats'
test-floors: $(FLOORS)/floors.stamp
	$(FLOORS)/bin/python setup.py -q build_ext -i
	$(FLOORS)/bin/pytest -n auto --dist loadgroup $(ARGS)

lint: $(BUILT)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q tests/test_imports.py

# For example: make chaos ARGS='--rounds 50 --seed 7'
chaos: $(BUILT)
	$(BIN)/python tests/chaos.py $(ARGS)

# For example: make bench ARGS='wide --scale small'
bench: $(BUILT) $(BENCH_INSTALLED)
	$(BIN)/python -m bench $(ARGS)

%/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or \
	sys.exit("aiomr needs Python 3.11 or later: try make PYTHON=python3.11")'
	@$(PYTHON) -m venv $*

$(DEMO)/demo.stamp: pyproject.toml setup.py $(SOURCES) | $(DEMO)/bin/pip
	@echo "Installing aiomr in $(DEMO). Compiling it takes about a minute."
	@$(DEMO)/bin/pip install . > $(DEMO)/install.log 2>&1 || { tail -20 $(DEMO)/install.log; false; }
	@touch $@

# pip would compile in a temporary folder, which leaves nothing for the next build to reuse.
$(INSTALLED): pyproject.toml | $(BIN)/pip
	AIOMR_SKIP_KERNELS=1 $(BIN)/pip install -q -e '.[dev]'
	touch $@

$(BENCH_INSTALLED): pyproject.toml | $(BUILT)
	AIOMR_SKIP_KERNELS=1 $(BIN)/pip install -q -e '.[bench]'
	touch $@

$(FLOORS)/floors.stamp: pyproject.toml tests/floors.py
	$(PYTHON) -m venv --clear $(FLOORS)
	$(FLOORS)/bin/python tests/floors.py > $(FLOORS)/floors.txt
	AIOMR_SKIP_KERNELS=1 $(FLOORS)/bin/pip install -q -r $(FLOORS)/floors.txt -e '.[dev]'
	touch $@

$(BUILT): setup.py aiostream_mr/extensions.py $(KERNEL_SOURCES) $(INSTALLED)
	$(BIN)/python setup.py -q build_ext -i
	mkdir -p build && touch $@
