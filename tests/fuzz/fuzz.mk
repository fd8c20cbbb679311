# `make fuzz [TARGET=sql] [SECONDS=600]` and the seeded `make fuzz-short`. Both need Clang.
FUZZ_BUILD = BUILD=$(BUILD)/fuzz CC=clang-$(CLANG_VERSION) CFLAGS="$(SANITIZE) -fsanitize=fuzzer-no-link"
FUZZERS = $(patsubst tests/fuzz/%.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))
RUN_FUZZERS = SPANS_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests:tests/sql $(PYTHON) tests/fuzz/run.py

.PHONY: fuzz fuzz-short fuzz-programs fuzzers
fuzz: fuzz-programs
	@$(RUN_FUZZERS) --seconds $(or $(SECONDS),600) $(TARGET)

fuzz-short: fuzz-programs
	@$(RUN_FUZZERS) $(TARGET)

fuzz-programs: $(BUILD)/spans.so
	@$(MAKE) fuzzers $(FUZZ_BUILD)

fuzzers: $(FUZZERS)
$(BUILD)/fuzz_mcp: $(patsubst %.c,$(BUILD)/static/%.o,ext/cli/common.c \
  $(filter-out %/command.c,$(wildcard ext/cli/mcp/*.c)))
$(FUZZERS): $(BUILD)/%: tests/fuzz/%.c tests/fuzz/fuzz.h $(BUILD)/libsqlite_spans.a
	@$(COMPILE) -fsanitize=fuzzer -DSQLITE_CORE $(filter %.c %.o,$^) $(STATIC_LIBS) \
	  $(shell pkg-config --libs $(PROGRAM_PACKAGES)) -o $@
