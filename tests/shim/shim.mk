# Without the sanitizers, so that it can be preloaded into any build and into the wrappers around it.
build/shim.so: tests/shim/shim.c
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(PROJECT_CFLAGS) -O1 -g -shared -fPIC -o $@ $< -ldl

e2e: build/shim.so
