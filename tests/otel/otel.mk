# Spans from the real OpenTelemetry JavaScript SDK. Needs Node.js 26.
.PHONY: test-otel
test-otel: all tests/otel/node_modules
	@$(PYTEST) tests/otel

tests/otel/node_modules: tests/otel/package.json
	@cd $(@D) && $(NPM_INSTALL)
	@touch $@
