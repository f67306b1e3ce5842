# `make install`, `install-agent`, `install-sink` and `uninstall`. The packages are laid out by these too.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system

FILL_IN = sed -e 's|@ROLE@|$*|g; s|@VERSION@|$(VERSION)|g; s|@PREFIX@|$(PREFIX)|g' \
	-e 's|@BINDIR@|$(BINDIR)|g; s|@SYSCONFDIR@|$(SYSCONFDIR)|g'
INSTALLED_PROGRAM = $(DESTDIR)$(BINDIR)/logonce-$*
INSTALLED_UNIT = $(DESTDIR)$(UNITDIR)/logonce-$*.service
INSTALLED_USER = $(DESTDIR)$(PREFIX)/lib/sysusers.d/logonce-$*.conf
INSTALLED_PAGE = $(DESTDIR)$(PREFIX)/share/man/man8/logonce-$*.8
INSTALLED_COMPLETION = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/logonce-$*
INSTALLED_DOCS = $(DESTDIR)$(PREFIX)/share/doc/logonce-$*
INSTALLED_CONFIG = $(DESTDIR)$(SYSCONFDIR)/logonce/$*.yaml

.PHONY: install install-agent install-sink uninstall uninstall-agent uninstall-sink

install: install-agent install-sink
uninstall: uninstall-agent uninstall-sink

$(BUILD)/logonce-%.8: packaging/logonce-%.8 packaging/manual $(BUILD)/logonce-%
	packaging/manual $(BUILD)/logonce-$* $< >$@

install-agent install-sink: install-%: $(BUILD)/logonce-% $(BUILD)/logonce-%.8
	install -D -m 755 $< "$(INSTALLED_PROGRAM)"
	sed -e '/^@COMMON@$$/{r packaging/service.common' -e 'd}' packaging/logonce-$*.service | $(FILL_IN) | \
		install -D -m 644 /dev/stdin "$(INSTALLED_UNIT)"
	$(FILL_IN) $(BUILD)/logonce-$*.8 | install -D -m 644 /dev/stdin "$(INSTALLED_PAGE)"
	install -D -m 644 packaging/logonce-$*.sysusers "$(INSTALLED_USER)"
	install -D -m 644 packaging/completion.bash "$(INSTALLED_COMPLETION)"
	install -D -m 644 -t "$(INSTALLED_DOCS)" README.md
	install -D -m 644 -t "$(INSTALLED_DOCS)/docs" $(wildcard docs/*.*)
	install -D -m 644 -t "$(INSTALLED_DOCS)/monitoring" packaging/monitoring/alerts.yml packaging/monitoring/dashboard.json
	install -d "$(DESTDIR)$(SYSCONFDIR)/logonce/conf.d"
	test -e "$(INSTALLED_CONFIG)" || install -m 644 conf/$*.yaml "$(INSTALLED_CONFIG)"

# Configs and state stay.
uninstall-agent uninstall-sink: uninstall-%:
	rm -f "$(INSTALLED_PROGRAM)" "$(INSTALLED_UNIT)" "$(INSTALLED_USER)" "$(INSTALLED_PAGE)" "$(INSTALLED_COMPLETION)"
	rm -rf "$(INSTALLED_DOCS)"
