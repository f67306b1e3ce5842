# `make test-current` builds against conda-forge's librdkafka and hiredis, and runs the tests that depend on them.

CURRENT = $(dir $(VENV))current-libraries
CURRENT_TESTS ?= $(addprefix tests/e2e/test_,producer.py check.py kafka_security.py sink_security.py repair.py)

.PHONY: test-current
test-current:
	@scripts/deps test
	@command -v micromamba >/dev/null || { echo 'make test-current needs micromamba on PATH.' >&2; exit 1; }
	@test -e $(CURRENT)/lib/pkgconfig/hiredis.pc || \
		micromamba create --yes --quiet --prefix $(CURRENT) --channel conda-forge 'librdkafka>=2.6.1' 'libhiredis>=1.2'
	+@PKG_CONFIG_PATH=$(CURRENT)/lib/pkgconfig $(PARALLEL) BUILD=build/current CFLAGS='$(SANITIZE)' \
		LDFLAGS=-Wl,-rpath,$(CURRENT)/lib all
	LOGONCE_BUILD=build/current scripts/stack run $(VENV)/bin/pytest $(PYTEST) $(CURRENT_TESTS)
