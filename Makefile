# `make` builds the extension and the program. The README lists the other targets.

BUILD ?= build
# Without the alignment, the speed of the index's short loops shifts with unrelated changes.
CFLAGS ?= -O3 -g -falign-loops=64
# The tests need a Python whose sqlite3 module can load extensions, as Debian's can.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
# A conda prefix for what Debian lacks: the newest SQLite, DuckDB, Datasette and so on.
TOOLS ?= $(BUILD)/tools
# For the linters and the fuzzers.
CLANG_VERSION = 22
MAKEFLAGS += -j$(shell getconf _NPROCESSORS_ONLN) --no-print-directory

DEBIAN_PACKAGES = build-essential pkg-config sqlite3 libsqlite3-dev libcjson-dev libutf8proc-dev \
  zlib1g-dev libprotobuf-c-dev protobuf-c-compiler liblua5.4-dev libmicrohttpd-dev \
  python3 python3-pytest
LIBRARY_PACKAGES = libcjson libutf8proc libprotobuf-c
PROGRAM_PACKAGES = sqlite3 zlib lua5.4 libmicrohttpd

WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla $(WERROR)
SOURCE_FLAGS = -std=c23 -D_GNU_SOURCE -Iext -Iinclude -isystem $(BUILD)/generated \
  $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARY_PACKAGES) $(PROGRAM_PACKAGES)))
COMPILE = $(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -fPIC -fvisibility=hidden \
  -fno-trapping-math -ffp-contract=off
LIBRARY_LIBS = $(shell pkg-config --libs $(LIBRARY_PACKAGES)) -lm -pthread
STATIC_LIBS = $(BUILD)/libsqlite_spans.a $(LIBRARY_LIBS) $(shell pkg-config --libs sqlite3)
IS_MACOS = $(filter Darwin,$(shell uname -s))
ONLY_PUBLIC_NAMES = $(if $(IS_MACOS),-Xlinker -exported_symbol -Xlinker '_sqlite3_spans_*',-Xlinker --exclude-libs=ALL)
LINK_LOADABLE = $(CC) $(CFLAGS) $(LDFLAGS) -shared $(ONLY_PUBLIC_NAMES) $^ $(LIBRARY_LIBS) -o $@

PROGRAM_SOURCES := $(wildcard ext/cli/*.c ext/cli/*/*.c)
LIBRARY_SOURCES := $(filter-out ext/cli/% ext/bindings/%,$(wildcard ext/*.c ext/*/*.c ext/*/*/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))

.PHONY: all compiler deps tools test test-programs test-sanitized check-public format lint clean
all: $(BUILD)/spans.so $(BUILD)/sqlite-spans

# A part with rules of its own may add to GENERATED_HEADERS, LIBRARY_SOURCES and test-programs.
include $(wildcard ext/*/*.mk tests/*/*.mk demo/*.mk)

# Each library source is compiled twice: to reach SQLite through a host, and to link with it.
LOADABLE_OBJECTS = $(LIBRARY_SOURCES:%.c=$(BUILD)/loadable/%.o)
STATIC_OBJECTS = $(LIBRARY_SOURCES:%.c=$(BUILD)/static/%.o)
PROGRAM_OBJECTS = $(PROGRAM_SOURCES:%.c=$(BUILD)/static/%.o)
-include $(patsubst %.o,%.d,$(LOADABLE_OBJECTS) $(STATIC_OBJECTS) $(PROGRAM_OBJECTS))

# In `make deps test`, nothing may compile before the packages are there.
compiler: $(filter deps,$(MAKECMDGOALS))
	@printf '#if __GNUC__ < 16 && __clang_major__ < $(CLANG_VERSION)\n#error\n#endif\n' | \
	  $(CC) -E - >/dev/null 2>&1 || { echo "sqlite-spans needs GCC 16 or Clang $(CLANG_VERSION)," \
	  "and $(CC) is neither. Set CC to one." >&2; exit 1; }

$(BUILD)/loadable/%.o: %.c | compiler $(GENERATED_HEADERS)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(COMPILE) -MMD -MP -c $< -o $@

$(BUILD)/static/%.o: %.c | compiler $(GENERATED_HEADERS)
	@mkdir -p $(@D)
	@$(COMPILE) -DSQLITE_CORE -MMD -MP -c $< -o $@

$(BUILD)/spans.so: $(LOADABLE_OBJECTS)
	@echo "  LD  $@"
	@$(LINK_LOADABLE)

# For the wheel, which carries the libraries that this needs beside it.
$(BUILD)/wheel/spans.so: $(LOADABLE_OBJECTS)
	@mkdir -p $(@D)
	@$(LINK_LOADABLE) $(if $(IS_MACOS),,-s -Xlinker -rpath -Xlinker '$$ORIGIN')

# For other people's programs: one object in which only the public names are global, so that ours
# cannot clash with theirs. The linker of macOS makes hidden names local by itself.
$(BUILD)/public/libsqlite_spans.a: $(STATIC_OBJECTS)
	@mkdir -p $(@D)
	@$(CC) -r -nostdlib $^ -o $(@D)/sqlite_spans.o
	@$(if $(IS_MACOS),,objcopy --localize-hidden $(@D)/sqlite_spans.o)
	@rm -f $@
	@$(AR) qcs $@ $(@D)/sqlite_spans.o

$(BUILD)/libsqlite_spans.a: $(STATIC_OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/sqlite-spans: $(PROGRAM_OBJECTS) $(BUILD)/libsqlite_spans.a
	@echo "  LD  $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $(PROGRAM_OBJECTS) $(STATIC_LIBS) \
	  $(shell pkg-config --libs $(PROGRAM_PACKAGES)) -o $@

$(BUILD)/tests/%: tests/unit/%.c $(wildcard tests/unit/*.h) $(BUILD)/libsqlite_spans.a
	@mkdir -p $(@D)
	@$(COMPILE) -DSQLITE_CORE $(LDFLAGS) $< $(STATIC_LIBS) -o $@

AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
deps:
	@if dpkg -s $(DEBIAN_PACKAGES) >/dev/null 2>&1; then echo "All packages are installed."; else \
	  $(AS_ROOT) apt-get update -qq && $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive \
	  apt-get install -y -qq --no-install-recommends $(DEBIAN_PACKAGES); fi

CONDA_PACKAGES = 'python>=3.13' 'sqlite>=3.53' pytest ruff mypy gcovr python-duckdb \
  datasette mcp litestream
tools: $(TOOLS)/bin/python
$(TOOLS)/bin/python:
	micromamba create -y -q -p $(abspath $(TOOLS)) -c conda-forge $(CONDA_PACKAGES)

NPM_INSTALL = npm install --engine-strict --no-package-lock --ignore-scripts --no-audit --no-fund \
  --loglevel=error
PYTEST = SPANS_BUILD=$(abspath $(BUILD)) $(TEST_ENVIRONMENT) $(PYTHON) -m pytest -q -p no:cacheprovider
test-programs: all $(UNIT_TESTS)
test: test-programs
	@$(PYTEST) $(or $(TESTS),tests/unit tests/sql tests/cli)

# The same tests, with Phoenix's own fixture and other people's files: make check-public SHARED=dir
check-public: test-programs
	@SPANS_SHARED=$(abspath $(SHARED)) $(PYTEST) $(or $(TESTS),tests/sql tests/public)

SANITIZE = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
test-sanitized:
	@$(MAKE) test BUILD=$(BUILD)/sanitized CFLAGS="$(SANITIZE)" TEST_ENVIRONMENT="SPANS_SANITIZED=1 \
	  LD_PRELOAD=$(shell $(CC) -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0"

C_FILES = $(shell find ext include tests demo -name node_modules -prune -o -name '*.[ch]' -print)
format:
	@clang-format-$(CLANG_VERSION) -i $(C_FILES)

lint: tools $(addprefix tidy/,$(filter %.c,$(C_FILES)))
	@clang-format-$(CLANG_VERSION) --dry-run -Werror $(C_FILES)
	@$(TOOLS)/bin/ruff check --no-cache ext tests demo
	@$(TOOLS)/bin/mypy --strict --cache-dir=$(BUILD)/mypy ext/bindings

tidy/%: | $(GENERATED_HEADERS)
	@clang-tidy-$(CLANG_VERSION) --quiet $* -- $(SOURCE_FLAGS) -DSQLITE_CORE 2>/dev/null

clean:
	rm -rf $(BUILD)
