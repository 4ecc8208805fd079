PYTHON ?= python3
# Where the tools are. To use an environment of your own, such as conda's: make test ENV="$CONDA_PREFIX"
ENV := .venv
BIN := $(ENV)/bin
SETUP := $(if $(filter .venv,$(ENV)),.venv/ready)

# Passed on through the environment, so that the shell reads no spaces, quotes or dollar signs in a path.
$(foreach name,DATA OUT VECTORS,$(eval override $(name) := $$(value $(name))))
export DATA PRESET OUT VECTORS

.PHONY: help report lecture test test-units test-slow test-notebooks lab bench lint notebooks setup

help: ## List these commands
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "make %-11s %s\n", $$1, $$2 }' Makefile

report: $(SETUP) ## Build the report: [DATA=files|folder|name] [PRESET=quick|standard|thesis] [OUT=folder] [SET="key=value ..."]
	@"$(BIN)/reviewlm" report $(if $(DATA),--data "$$DATA") $(if $(PRESET),--preset "$$PRESET") \
		$(if $(OUT),--out "$$OUT") $(if $(SET),--set $(SET))

lecture: $(SETUP) ## Run the lecture's walkthrough: [DATA=sst2|folder|file] [VECTORS=name|file] [OUT=folder] [SET="..."]
	@"$(BIN)/reviewlm" lecture $(if $(DATA),--data "$$DATA") $(if $(VECTORS),--vectors "$$VECTORS") \
		$(if $(OUT),--out "$$OUT") $(if $(SET),--set $(SET))

test: $(SETUP) ## Run the unit tests, and beside them compare the notebooks with their saved outputs
	@OMP_NUM_THREADS=1 $(MAKE) --no-print-directory --keep-going --jobs=2 test-units test-notebooks

test-units: $(SETUP)
	"$(BIN)/python" -m pytest -q -m "not slow" tests

test-slow: $(SETUP) ## Install a wheel afresh, kill reports, and report on hard corpora
	"$(BIN)/python" -m pytest -q -m slow tests

# nbval runs a notebook in its own folder. It gets copies, so that it starts from nothing and leaves reports/ alone.
test-notebooks: $(SETUP)
	rm -rf build/test && mkdir -p build/test/notebooks && cp notebooks/0*.ipynb build/test/notebooks
	"$(BIN)/python" -m pytest -q -p no:cacheprovider --nbval --nbval-current-env build/test/notebooks

lab: $(SETUP) ## Open the notebooks in JupyterLab
	"$(BIN)/jupyter" lab notebooks

bench: $(SETUP) ## Measure speed beside baselines, for docs/speed.md, and fluent beside its rivals: [PARTS="training writers ..."] [OUT=run]
	@mkdir -p build/bench && "$(BIN)/reviewlm" read movies > build/bench/reviews.txt
	"$(BIN)/python" -m benchmarks build/bench/reviews.txt --docs docs/speed.md $(if $(OUT),--run "$$OUT") \
		$(if $(PARTS),--parts $(PARTS))

lint: $(SETUP) ## Run ruff on code, tests and notebooks, and mypy on the source
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

notebooks: $(SETUP) ## Save fresh outputs of the quick preset into the notebooks
	"$(BIN)/python" scripts/refresh_notebooks.py

setup: $(SETUP) ## Only build .venv, which the other commands do when they need it

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("reviewlm needs Python 3.11 or later. Name one with PYTHON=...")'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[lab,dev]"
	touch $@
