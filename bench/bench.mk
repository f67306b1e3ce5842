# `make bench [ONLY="agent sink"] [LINES=1000000] [CORPUS=dir]`; docs/performance.md has the method.

.PHONY: bench

# Servers of its own, since their CPU time is among the figures.
bench: export LOGONCE_STACK ?= $(dir $(VENV))bench-stack
bench: export LOGONCE_BUILD := $(BUILD)
bench:
	@scripts/deps bench
	+@$(PARALLEL) all
	@scripts/stack run env $(PYTHON) -m bench --out $(BUILD)/bench $(if $(CORPUS),--corpus '$(CORPUS)') \
		$(if $(findstring command,$(origin LINES)),--lines $(LINES)) $(if $(findstring command,$(origin ONLY)),$(ONLY))
