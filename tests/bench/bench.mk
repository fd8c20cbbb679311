# `make bench [TOPICS="index guard"]`. DuckDB comes from conda-forge, and so that topic runs on the
# newest SQLite; the others run on the system's.
.PHONY: bench
TOPICS ?= $(patsubst tests/bench/bench_%.py,%,$(wildcard tests/bench/bench_*.py))
bench: test-programs tools
	@set -e; for topic in $(TOPICS); do \
	  python=$(PYTHON); [ $$topic != index ] || python=$(TOOLS)/bin/python; \
	  SPANS_BUILD=$(abspath $(BUILD)) TOOLS=$(abspath $(TOOLS)) $$python tests/bench/harness.py $$topic; done
