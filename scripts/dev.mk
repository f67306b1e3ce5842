# Targets for developers. The Makefile includes this file.

VENV := $(shell scripts/deps --venv)
JOBS ?= $(shell nproc)
PARALLEL = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
PYTHON = PYTHONPATH=scripts:tests $(VENV)/bin/python

# `make lint ONLY="agent/cut tests/e2e/test_cut.py"` checks those folders and files alone.
ONLY ?= $(filter-out build,$(wildcard *)) .ci
LINT_FILES = $(shell find $(ONLY) -name __pycache__ -prune -o -type f -print)
LINT_C = $(filter %.c %.h,$(LINT_FILES))
LINT_PYTHON = $(filter %.py,$(LINT_FILES))
LINT_TYPED = $(filter-out tests/%,$(LINT_PYTHON))
LINT_SHELL = $(shell awk 'FNR == 1 { if (/^\#!.*[ \/](ba)?sh/) print FILENAME; nextfile }' $(LINT_FILES))
TIDY_FLAGS = $(PROJECT_CFLAGS) $(CPPFLAGS)

.PHONY: docs lint lint-format lint-tidy lint-python lint-shell format e2e test demo chaos chaos-short outage

lint:
	@scripts/deps test
	+@$(PARALLEL) --keep-going lint-format lint-python lint-shell lint-tidy

lint-format:
	@$(if $(LINT_C),clang-format --dry-run --Werror $(LINT_C),:)

lint-tidy:
	+@$(if $(filter %.c,$(LINT_C)),$(MAKE) -s $(patsubst %.c,build/tidy/%.ok,$(filter %.c,$(LINT_C))),:)

build/tidy/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.dep) $<
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) >$(@:.ok=.log) 2>&1 || { cat $(@:.ok=.log); exit 1; }
	@touch $@

-include $(shell find build/tidy -name '*.dep' 2>/dev/null)

lint-python:
	@$(if $(LINT_PYTHON),$(VENV)/bin/ruff check --quiet $(LINT_PYTHON))
	@$(if $(LINT_PYTHON),$(VENV)/bin/ruff format --quiet --diff $(LINT_PYTHON))
	@$(if $(LINT_TYPED),$(VENV)/bin/mypy --no-error-summary $(LINT_TYPED),:)

lint-shell:
	@$(if $(LINT_SHELL),shellcheck $(LINT_SHELL),:)

format:
	@scripts/deps test
	@$(if $(LINT_C),clang-format -i $(LINT_C))
	@$(if $(LINT_PYTHON),$(VENV)/bin/ruff check --quiet --fix-only $(LINT_PYTHON))
	@$(if $(LINT_PYTHON),$(VENV)/bin/ruff format --quiet $(LINT_PYTHON))

# Rewrites the key tables in docs/config.md; a test fails while they are out of date.
docs: all
	scripts/config-reference $(BUILD) >$(BUILD)/config.md
	mv $(BUILD)/config.md docs/config.md

# `make e2e PYTEST="-k rotation"` runs some of the tests.
PYTEST ?= --numprocesses 4 --dist worksteal --durations 10
e2e:
	@scripts/deps test
	+@$(PARALLEL) asan
	scripts/stack run $(VENV)/bin/pytest $(PYTEST)

test:
	@scripts/deps test
	+@$(MAKE) --no-print-directory lint
	+@$(PARALLEL) unit
	+@$(MAKE) --no-print-directory fuzz
	+@$(PARALLEL) model
	+@scripts/stack run sh -c '$(MAKE) --no-print-directory e2e && $(MAKE) --no-print-directory chaos-short'

demo:
	@scripts/deps build services python
	+@$(PARALLEL) all
	@scripts/stack up >/dev/null
	@LOGONCE_BUILD=$(BUILD) $(PYTHON) scripts/demo.py $(if $(LOGS),"$(patsubst ~/%,$(HOME)/%,$(LOGS))")

# `make chaos SEED=7 DURATION=600 RATE=20000`. CHAOS takes more options; see --help.
chaos:
	@scripts/deps build services python
	+@$(PARALLEL) all
	@LOGONCE_BUILD=$(BUILD) scripts/stack run env $(PYTHON) -m chaos $(CHAOS) \
		$(addprefix --seed ,$(SEED)) $(addprefix --duration ,$(DURATION)) $(addprefix --rate ,$(RATE))

chaos-short:
	+@$(PARALLEL) asan
	scripts/stack run env $(PYTHON) -m chaos --seed $(or $(SEED),1) --duration 30 --rate 1000

outage:
	@scripts/deps build services python
	+@$(PARALLEL) all
	@LOGONCE_BUILD=$(BUILD) scripts/stack run env $(PYTHON) -m chaos.outage $(addprefix --duration ,$(DURATION))
