# `make` leaves logonce-agent and logonce-sink in build/. Tests and benchmarks: scripts/dev.mk.

VERSION := $(file < VERSION)
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -flto=auto
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

COMMON_PACKAGES := rdkafka yaml-0.1 libxxhash libmicrohttpd libsystemd libpcre2-8 libcjson uuid
AGENT_PACKAGES := $(COMMON_PACKAGES) sqlite3 zlib
# librdkafka allocates each record in one thread and frees it in another, which glibc does at three times
# the cost. The sanitizers bring an allocator of their own.
SINK_ALLOCATOR := $(if $(findstring -fsanitize=,$(CFLAGS)),,jemalloc)
SINK_PACKAGES := $(COMMON_PACKAGES) libcurl hiredis openssl zlib
PACKAGES := $(sort $(AGENT_PACKAGES) $(SINK_PACKAGES))

# Asked of pkg-config on first use, so that `make test` can install the libraries first.
PACKAGE_CFLAGS = $(eval PACKAGE_CFLAGS := \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES))))$(PACKAGE_CFLAGS)
PROJECT_CFLAGS = -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DLOGONCE_VERSION='"$(VERSION)"' -I. -pthread \
	-Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes $(PACKAGE_CFLAGS)
libraries = $(if $(1),$(shell $(PKG_CONFIG) --libs $(1)))
link = $(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ -Wl,--no-as-needed $(call libraries,$(2)) \
	-Wl,--as-needed $(call libraries,$(1)) -lm

sources = $(sort $(filter-out %/main.c,$(wildcard $(foreach dir,$(1),$(dir)/*.c $(dir)/*/*.c))))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1)))
LIBRARIES := $(addprefix $(BUILD)/lib,agent.a sink.a common.a)
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))

.PHONY: all asan unit run-unit libraries-present clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/logonce-agent $(BUILD)/logonce-sink

# `make asan GOAL=build/asan/unit/test_conf` builds one target under the sanitizers.
asan:
	@$(MAKE) --no-print-directory BUILD=build/asan CFLAGS='$(SANITIZE)' $(or $(GOAL),all)

unit:
	@$(MAKE) --no-print-directory asan GOAL=run-unit

run-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

libraries-present:
	@$(PKG_CONFIG) --print-errors --exists $(PACKAGES) $(SINK_ALLOCATOR) 'rdkafka >= 2.0.2' || \
		{ echo 'logonce needs the libraries named above; scripts/deps build installs them.' >&2; exit 1; }

$(BUILD)/obj/%.o: %.c VERSION | libraries-present
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/libagent.a: $(call objects,agent)
$(BUILD)/libsink.a: $(call objects,sink dedup)
$(BUILD)/libcommon.a: $(call objects,common conf)
$(LIBRARIES):
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/logonce-agent: $(BUILD)/obj/agent/main.o $(BUILD)/libagent.a $(BUILD)/libcommon.a
	@echo "  LD  $@"
	@$(call link,$(AGENT_PACKAGES))

$(BUILD)/logonce-sink: $(BUILD)/obj/sink/main.o $(BUILD)/libsink.a $(BUILD)/libcommon.a
	@echo "  LD  $@"
	@$(call link,$(SINK_PACKAGES),$(SINK_ALLOCATOR))

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARIES)
	@mkdir -p $(@D)
	@$(call link,$(PACKAGES) cmocka)

clean:
	rm -rf build

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)
include $(wildcard scripts/dev.mk packaging/*.mk bench/*.mk tests/*/*.mk)
