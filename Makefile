PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
CONDA ?= $(firstword $(shell command -v micromamba || command -v mamba || command -v conda))
BIN := .venv/bin
INSTALLED := .venv/.installed
# The package as a wheel lays it out. Checkers cannot follow an editable install's mapping.
TREE := build/tree
TWO_LANES := --numprocesses 2 --dist loadgroup
# The tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-all test-quick bench lint format lock

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/polypflow demo

test: $(INSTALLED) .tools/.installed
	$(BIN)/pytest $(TWO_LANES) -m "not lengthy"

test-all: $(INSTALLED) .tools/.installed
	$(BIN)/pytest $(TWO_LANES)

test-quick: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

bench: $(INSTALLED) .tools/.installed
	PYTHONPATH=benchmarks:tests $(BIN)/python -m everything build/bench
	$(BIN)/python benchmarks/prediction.py build/bench

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(TREE) && mkdir -p $(TREE)
	cp -Rp src/polypflow $(TREE) && cp -Rp components pipelines serving $(TREE)/polypflow
	cd $(TREE) && PYTHONPATH=. ../../$(BIN)/lint-imports --no-cache --no-logo ../../pyproject.toml
	cd $(TREE) && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache polypflow

format: $(INSTALLED)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version $(PYTHON_VERSION) --upgrade \
		--no-header --no-annotate --quiet --output-file requirements.lock

# sam2 is built last, against the installed torch: on its own it would download another.
$(INSTALLED): .python-version pyproject.toml requirements.lock
	@$(PYTHON) --version | grep -qF " $(PYTHON_VERSION)." || { echo "Install Python $(PYTHON_VERSION), or name it: make PYTHON=PATH"; exit 1; }
	$(PYTHON) -m venv .venv
	grep -v "^sam2==" requirements.lock | $(BIN)/pip install --quiet --no-deps --requirement /dev/stdin
	SAM2_BUILD_CUDA=0 $(BIN)/pip install --quiet --no-deps --no-build-isolation $$(grep "^sam2==" requirements.lock)
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

.tools/.installed: infra/test-servers.yaml
ifeq ($(CONDA),)
	@echo "No micromamba, mamba or conda was found, so the tests that need its servers will skip."
else
	rm -rf .tools
	$(CONDA) env create --yes --quiet --prefix "$(CURDIR)/.tools" --file $<
	touch $@
endif
