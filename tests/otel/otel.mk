# Spans from the real OpenTelemetry JavaScript SDK. Needs Node.js and npm.
.PHONY: test-otel
test-otel: all tests/otel/node_modules
	@$(PYTEST) tests/otel

tests/otel/node_modules: tests/otel/package.json
	@cd tests/otel && npm install --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error
	@touch $@
