# `make deb rpm` leaves packages in build/. Each is built from the source archive by its distribution's tools.

RELEASE_NAME := logonce-$(VERSION)
ARCHIVE := build/$(RELEASE_NAME).tar.gz
ARCHIVED := Makefile VERSION LICENSE $(wildcard *.md) agent common conf dedup docs packaging sink
# The outer make's variables and job server are not the package build's.
ALONE = env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS
DEB_FLAG = $(shell DEB_BUILD_MAINT_OPTIONS='hardening=+all optimize=+lto' dpkg-buildflags --get $(1))
# Debian's rpm has no hardening flags of its own, and no database in which to find the libraries.
RPM_ON_DEBIAN = --nodeps --define 'optflags $(call DEB_FLAG,CFLAGS) $(call DEB_FLAG,CPPFLAGS)' \
	--define 'build_ldflags $(call DEB_FLAG,LDFLAGS)' --define '_dbpath $(CURDIR)/build/rpm/database'

.PHONY: archive deb rpm package-test

archive:
	@scripts/deps package
	@mkdir -p build
	tar -czf $(ARCHIVE) --owner=0 --group=0 --transform 's|^|$(RELEASE_NAME)/|S' $(ARCHIVED)

deb: archive
	@test "$$(dpkg-parsechangelog -l packaging/debian/changelog -S Version)" = $(VERSION) || \
		{ echo 'packaging/debian/changelog has no entry for $(VERSION).' >&2; exit 1; }
	rm -rf build/deb && mkdir build/deb && tar -xzf $(ARCHIVE) -C build/deb
	cd build/deb/$(RELEASE_NAME) && cp -r packaging/debian . && $(ALONE) dpkg-buildpackage --no-sign
	cp build/deb/logonce-agent_*.deb build/deb/logonce-sink_*.deb build/

rpm: archive
	@grep -qx 'Version: *$(VERSION)' packaging/logonce.spec || \
		{ echo 'packaging/logonce.spec is not at version $(VERSION).' >&2; exit 1; }
	rm -rf build/rpm
	$(ALONE) rpmbuild -ba --define '_topdir $(CURDIR)/build/rpm' --define '_sourcedir $(CURDIR)/build' \
		--define 'packager $(shell sed -n 's/^Maintainer: //p' packaging/debian/control)' \
		$(if $(wildcard /etc/debian_version),$(RPM_ON_DEBIAN)) packaging/logonce.spec
	cp build/rpm/RPMS/*/logonce-agent-$(VERSION)-*.rpm build/rpm/RPMS/*/logonce-sink-$(VERSION)-*.rpm \
		build/rpm/SRPMS/*.rpm build/

# Needs root. `make package-test PACKAGE_TESTS="-k rpm"` runs some of the tests.
package-test: deb rpm
	@scripts/deps package-test
	scripts/stack run $(VENV)/bin/pytest tests/package $(PACKAGE_TESTS)
