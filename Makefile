PYTHON ?= $(shell for python in python3 python3.11 python3.12 python3.13 python3.14 python; do \
	$$python -c 'import sys; assert sys.version_info >= (3, 11); print(sys.executable)' 2>/dev/null && break; done)
VENV := .venv
REPRO := $(VENV)/bin/repro

# Each word in single quotes, so that globs and other shell characters reach the harness as typed.
quoted = '$(subst ','\'',$(1))'
each = $(foreach word,$(2),$(1) $(call quoted,$(word)))
given = $(if $(value $(2)),$(1) $(call quoted,$(value $(2))))
options = $(call each,,$(CASE)) $(call each,--runner,$(RUNNER)) $(call each,--backend,$(BACKEND)) $(ARGS)

.PHONY: help repro matrix gate lock doctor test test-slow workflows bench

help: ## Show this list
	@sed -n 's/^\([a-z-]*\):.* ## /\1|/p' Makefile | awk -F '|' '{ printf "make %-9s %s\n", $$1, $$2 }'

repro: $(REPRO) ## CASE=name [STACK=reported RUNNER=cpu BACKEND=local]: run one bug and its workarounds
	$(if $(CASE),,$(error Name a case with CASE=, one of: $(basename $(notdir $(wildcard repros/*.py)))))
	@$(current) $(REPRO) run $(options) $(call each,--stack,$(or $(STACK),$(if $(current),,reported)))

matrix: $(REPRO) ## Run every case on every stack; takes the same variables, and ARGS='--reuse'
	@$(current) $(REPRO) run $(options) $(call each,--stack,$(STACK))

gate: $(REPRO) ## FROM=file TO=file or UPGRADE=spec [TESTS=path SOURCE=dir]: gate an upgrade
	@$(REPRO) gate $(call given,--from,FROM) $(call given,--to,TO) $(call each,--upgrade,$(UPGRADE)) \
		$(call given,--tests,TESTS) $(call given,--source,SOURCE) \
		$(call each,--runner,$(RUNNER)) $(call each,--backend,$(BACKEND)) $(ARGS)

lock: $(REPRO) ## Bring the locks and Dockerfiles in images/ up to date, and the generated pages of docs/
	@$(REPRO) render
	@$(REPRO) show --markdown > docs/catalog.md
	@$(VENV)/bin/python -m tests.docs.options_page > docs/options.md

doctor: $(REPRO) ## Check that this machine can run the cases
	@$(REPRO) doctor

test: $(VENV)/bin/tox ## Lint, check types and run the quick tests
	@$(VENV)/bin/tox run

test-slow: $(VENV)/bin/tox ## Run the tests with containers, a browser and the real frameworks
	@$(VENV)/bin/tox run -e slow

workflows: $(VENV)/bin/tox ## Lint the GitHub workflows, and execute their steps
	@$(VENV)/bin/tox run -e workflows

bench: $(VENV)/bin/tox ## [ROUNDS=1] [PARTS="gate run"]: time the harness beside its peers, for about an hour
	@$(VENV)/bin/python -m bench $(or $(ROUNDS),1) $(PARTS)

# The `current` backend means your Python, not the one that this file sets up for the harness.
current = $(if $(filter current,$(BACKEND)),REPRO_CURRENT_PYTHON="$${REPRO_CURRENT_PYTHON:-$$(command -v python3)}")

$(REPRO): pyproject.toml
	$(if $(PYTHON),,$(error No Python 3.11 or newer found. Install one, or name it with PYTHON=))
	@echo "Setting up the harness in $(VENV)"
	@$(call quoted,$(PYTHON)) -m venv $(VENV)
	@$(VENV)/bin/python -m pip install --quiet --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/bin/tox: $(REPRO)
	@$(VENV)/bin/python -m pip install --quiet --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
