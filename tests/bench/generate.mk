# The program that invents the benchmarks' traces.
test-programs: $(BUILD)/tests/generate

$(BUILD)/tests/generate: tests/bench/generate.c | $(filter deps,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	@$(COMPILE) $(LDFLAGS) $< -lm -o $@
