PYTHON ?= python3
# Where the tools are. To use an environment of your own, such as conda's: make test ENV="$CONDA_PREFIX"
ENV := .venv
BIN := $(ENV)/bin
SETUP := $(if $(filter .venv,$(ENV)),.venv/ready)

# Passed on through the environment, so that the shell reads no spaces, quotes or dollar signs in a path.
$(foreach name,DATA OUT VECTORS SET,$(eval override $(name) := $$(value $(name))))
export DATA PRESET OUT VECTORS SET

.PHONY: help report studies segments synthetic lecture test test-slow test-lowest lab bench bench-quality gpu-check lint notebooks setup
.PHONY: test-units test-notebooks test-reports test-synthetic test-old-transformers

help: ## List these commands
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

report: ## Build the report: [DATA=files|folder|name] [PRESET=quick|standard|best|thesis] [OUT=folder] [SET="key=value ..."]
studies: ## Add steered, and the studies of decoding, steering and exposure bias, to a report; takes the same
segments: ## Build a short page on what customers say; takes the same
synthetic: ## Write a synthetic table of reviews, and a page that measures it; takes the same
report studies segments synthetic: $(SETUP)
	@"$(BIN)/reviewlm" $@ $(if $(DATA),--data "$$DATA") $(if $(PRESET),--preset "$$PRESET") \
		$(if $(OUT),--out "$$OUT") $(if $(SET),--set-all "$$SET")

lecture: $(SETUP) ## Run the lecture's walkthrough: [DATA=sst2|folder|file] [VECTORS=name|file] [OUT=folder] [SET="..."]
	@"$(BIN)/reviewlm" lecture $(if $(DATA),--data "$$DATA") $(if $(VECTORS),--vectors "$$VECTORS") \
		$(if $(OUT),--out "$$OUT") $(if $(SET),--set-all "$$SET")

# Two jobs at a time, with a thread each.
PAIRED = OMP_NUM_THREADS=1 $(MAKE) --no-print-directory --keep-going --jobs=2

test: $(SETUP) ## Run the unit tests, and beside them compare the notebooks with their saved outputs
	@$(PAIRED) test-units test-notebooks

test-units: $(SETUP)
	"$(BIN)/python" -m pytest -q -m "not slow" tests

test-slow: $(SETUP) ## Build whole reports: from a wheel, with kills, on hard corpora, on a stand-in GPU; and compare notebook 11
	@$(PAIRED) test-reports test-synthetic test-old-transformers

test-reports: $(SETUP)
	"$(BIN)/python" -m pytest -q -m slow --numprocesses 2 --dist worksteal tests

# The second install adds the test tools, which have no floors, and leaves the rest as it is.
TESTS = $(patsubst %,tests/test_%.py,backbone pretrained fluent generation saved_runs playground files values tables clusters \
	privacy privacy_test details language)
test-lowest: ## Test on the lowest versions that pyproject.toml allows, which take 6 GB: [TESTS=tests]
	$(PYTHON) -m venv --clear build/lowest
	build/lowest/bin/python -m pip install --quiet uv
	build/lowest/bin/uv pip install --python build/lowest --resolution lowest-direct --editable .
	build/lowest/bin/uv pip install --python build/lowest --editable ".[dev]"
	OMP_NUM_THREADS=1 build/lowest/bin/python -m pytest -q $(TESTS)

# The cheap part of that: the two libraries that change most, laid over the environment.
# The environment's own huggingface_hub names a pytest plugin that the older one lacks.
floor = $$(sed -n 's/^ *"$1>=\([0-9.]*\).*/$1==\1/p' pyproject.toml)
OVERLAY = "$(BIN)/python" -m pip install --quiet --no-compile --no-warn-conflicts --target build/test/old-transformers
test-old-transformers: $(SETUP)
	@rm -rf build/test/old-transformers
	$(OVERLAY) $(call floor,transformers) $$(grep '^numpy==' constraints.txt)
	$(OVERLAY) --no-deps $(call floor,sentence-transformers)
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH=build/test/old-transformers \
		"$(BIN)/python" -m pytest -q tests/test_backbone.py tests/test_pretrained.py

# nbval runs a notebook in its own folder. It gets copies, so that it starts from nothing and leaves reports/ alone.
# The arguments: a folder of build/test, the notebooks' numbers, and which bounds then hold.
define nbval
	@rm -rf build/test/$1 && mkdir -p build/test/$1/notebooks
	@cp $(patsubst %,notebooks/%_*.ipynb,$2) build/test/$1/notebooks
	"$(BIN)/python" -m pytest -q -p tests.notebook_runs --nbval $(SAVE) build/test/$1/notebooks tests/bounds.py -k "$3"
endef

test-notebooks: $(SETUP)
	$(call nbval,report,01 02 03 04 05 06 07 08 09 10,not synthetic_table)
test-synthetic: $(SETUP)
	$(call nbval,synthetic,01 02 11,ipynb or synthetic_table)

lab: $(SETUP) ## Open the notebooks in JupyterLab
	"$(BIN)/jupyter" lab notebooks

bench: $(SETUP) ## Measure speed beside baselines, for docs/results.md, and fluent beside its rivals: [PARTS="commands writers ..."] [DATA=file] [OUT=run]
	@mkdir -p build/bench && "$(BIN)/reviewlm" read movies > build/bench/reviews.txt
	"$(BIN)/python" -m benchmarks build/bench/reviews.txt --docs docs/results.md $(if $(OUT),--run "$$OUT") \
		$(if $(DATA),--data "$$DATA") $(if $(PARTS),--parts $(PARTS))

bench-quality: $(SETUP) ## Plant problems among real complaints, and count those that our themes and BERTopic's find: [DATA=file]
	test -d build/bench/bertopic || "$(BIN)/python" -m pip install --quiet --no-deps --target build/bench/bertopic \
		bertopic hdbscan umap-learn pynndescent numba llvmlite plotly narwhals
	PYTHONPATH=build/bench/bertopic "$(BIN)/python" -m benchmarks.quality "$${DATA:-amazon}"

gpu-check: $(SETUP) ## Run the tests and benchmarks that need a GPU
	@"$(BIN)/python" -c 'import sys; from reviewlm.hardware import device; print(device.describe("auto")); \
		device.resolve("auto").type == "cuda" or sys.exit("make gpu-check needs a GPU that PyTorch can use.")'
	"$(BIN)/python" -m pytest -q -m gpu tests
	@mkdir -p build/bench && "$(BIN)/reviewlm" read movies > build/bench/reviews.txt
	"$(BIN)/python" -m benchmarks build/bench/reviews.txt --device cuda --parts training race sampling

lint: $(SETUP) ## Run ruff on code, tests and notebooks, and mypy and import-linter on the source
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

notebooks: $(SETUP) ## Run the notebooks as they stand, and save their outputs for the tests
	@$(PAIRED) SAVE=--save-outputs test-notebooks test-synthetic

setup: $(SETUP) ## Only build .venv, which the other commands do when they need it

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("reviewlm needs Python 3.11 or later. Name one with PYTHON=...")'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[lab,dev]"
	touch $@
