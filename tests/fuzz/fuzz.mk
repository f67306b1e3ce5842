# `make fuzz` is a short seeded pass. A longer one: make fuzz FUZZ_LIMIT=-max_total_time=60 FUZZ_SEED=0
# An input that fails is left in build/fuzz/; give it to build/fuzz/fuzz_NAME to see the failure again.

FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_LIMIT ?= -runs=100000 -max_total_time=4
FUZZ_SEED ?= 1

.PHONY: fuzz

fuzz:
	+@$(PARALLEL) BUILD=build/fuzz CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' $(FUZZERS:%=run-fuzz-%)

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(LIBRARIES)
	@$(call link,$(PACKAGES)) -fsanitize=fuzzer

run-fuzz-%: $(BUILD)/fuzz_%
	@tests/fuzz/run $< tests/fuzz/seeds/$* -seed=$(FUZZ_SEED) $(FUZZ_LIMIT)
