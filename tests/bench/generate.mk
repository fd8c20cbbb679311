# The programs that invent the benchmarks' traces, and time plain inserts of them.
BENCH_PROGRAMS = $(BUILD)/tests/generate $(BUILD)/tests/insert_rows
test-programs: $(BENCH_PROGRAMS)

$(BENCH_PROGRAMS): $(BUILD)/tests/%: tests/bench/%.c | compiler
	@mkdir -p $(@D)
	@$(COMPILE) $(LDFLAGS) $< $(shell pkg-config --libs sqlite3) -lm -o $@
