# The checks that need a build of their own.
.PHONY: test-threads test-faults coverage

THREADS_BUILD = BUILD=$(BUILD)/threads CFLAGS="-O1 -g -fsanitize=thread"
test-threads:
	@$(MAKE) $(BUILD)/threads/tests/test_threads $(THREADS_BUILD)
	@TSAN_OPTIONS=halt_on_error=1 \
	  $(MAKE) run-tests $(THREADS_BUILD) TESTS="tests/unit -k test_threads"

test-faults: $(BUILD)/tests/test_faults
	@SPANS_FAULT_STEP=1 $(PYTEST) tests/unit -k test_faults

coverage: tools
	@mkdir -p $(BUILD)/coverage && find $(BUILD)/coverage -name '*.gcda' -delete
	@$(MAKE) test BUILD=$(BUILD)/coverage CFLAGS="-O0 -g --coverage -fprofile-update=prefer-atomic"
	@$(TOOLS)/bin/gcovr --filter ext/ --fail-under-line 90 \
	  $(BUILD)/coverage && echo "1 passed, 0 failed" || { echo "0 passed, 1 failed"; exit 1; }

.PHONY: run-tests
run-tests:
	@$(PYTEST) $(TESTS)
