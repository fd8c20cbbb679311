# `make install`, `make uninstall` and `make dist`.
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
VERSION := $(shell sed -n 's/.*SQLITE_SPANS_VERSION "\(.*\)"/\1/p' include/sqlite_spans.h)
DIST ?= $(BUILD)/dist
# SQLite adds its platform's suffix to the name that a user loads.
INSTALLED_EXTENSION = $(DESTDIR)$(LIBDIR)/sqlite-spans/spans.$(if $(IS_MACOS),dylib,so)

.PHONY: install uninstall dist tarball wheel
install: all $(BUILD)/public/libsqlite_spans.a
	@install -d "$(DESTDIR)$(PREFIX)/bin" "$(DESTDIR)$(PREFIX)/include" \
	  "$(DESTDIR)$(LIBDIR)/sqlite-spans" "$(DESTDIR)$(LIBDIR)/pkgconfig"
	@install $(BUILD)/sqlite-spans "$(DESTDIR)$(PREFIX)/bin"
	@install $(BUILD)/spans.so "$(INSTALLED_EXTENSION)"
	@install -m 644 include/sqlite_spans.h "$(DESTDIR)$(PREFIX)/include"
	@install -m 644 $(BUILD)/public/libsqlite_spans.a "$(DESTDIR)$(LIBDIR)"
	@printf '%s\n' 'extension=$(LIBDIR)/sqlite-spans/spans' '' 'Name: sqlite-spans' \
	  'Description: Guarded SQL, filters and trees over LLM-agent traces in SQLite' \
	  'Version: $(VERSION)' 'Requires: sqlite3 >= 3.40 $(LIBRARY_PACKAGES)' \
	  'Cflags: -I"$(PREFIX)/include"' 'Libs: -L"$(LIBDIR)" -lsqlite_spans -lm -pthread' \
	  > $(BUILD)/public/sqlite-spans.pc
	@install -m 644 $(BUILD)/public/sqlite-spans.pc "$(DESTDIR)$(LIBDIR)/pkgconfig"
	@echo "Installed. In sqlite3: .load $(LIBDIR)/sqlite-spans/spans"

uninstall:
	@rm -f "$(DESTDIR)$(PREFIX)/bin/sqlite-spans" "$(INSTALLED_EXTENSION)" \
	  "$(DESTDIR)$(PREFIX)/include/sqlite_spans.h" "$(DESTDIR)$(LIBDIR)/libsqlite_spans.a" \
	  "$(DESTDIR)$(LIBDIR)/pkgconfig/sqlite-spans.pc"
	@rmdir "$(DESTDIR)$(LIBDIR)/sqlite-spans" 2>/dev/null || true

dist: tarball wheel

# The sources as last committed.
tarball:
	@mkdir -p $(DIST)
	@git archive --prefix=sqlite-spans-$(VERSION)/ -o $(DIST)/sqlite-spans-$(VERSION).tar.gz HEAD
	@echo "$(DIST)/sqlite-spans-$(VERSION).tar.gz"

wheel: $(BUILD)/wheel/spans.so
	@$(PYTHON) ext/bindings/backend.py $< $(DIST)
