# `make model` drives the agent's tracker through seeded sequences of file events and faults.
# SEQUENCES and SEED choose them; `make model-fast` does the same without sanitizers.

SEQUENCES ?= 2000
# Sequences that once failed, and lie beyond the default range.
MODEL_KEPT_SEEDS := 252146 253178 272778 273029 292818 296181
MODEL_WRAPPED := statx readdir64 clock_wall_ns inotify_init1 parcels_have_room

.PHONY: model model-fast

$(BUILD)/model: $(call objects,tests/model) $(LIBRARIES)
	@$(call link,$(AGENT_PACKAGES)) $(MODEL_WRAPPED:%=-Wl,--wrap=%)

model:
	@$(MAKE) --no-print-directory asan GOAL=build/asan/model
	build/asan/model $(SEQUENCES) $(or $(SEED),1)
	@set -e; for seed in $(if $(SEED),,$(MODEL_KEPT_SEEDS)); do build/asan/model 1 $$seed 2>/dev/null; done

# Without link-time optimisation, which would bypass the wrappers.
model-fast:
	@$(MAKE) --no-print-directory BUILD=build/fast CFLAGS='-O2 -g' build/fast/model
	build/fast/model $(SEQUENCES) $(or $(SEED),1)
