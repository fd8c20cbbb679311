# Real hosts and real installations. TOOLS is a conda prefix with Python, pip and Datasette.
# It needs Node.js 26 and, from Debian, chromium, chromium-driver, python3-selenium, python3-venv and git.
.PHONY: test-hosts
test-hosts: all wheel tests/hosts/node_modules
	@SPANS_TOOLS=$(abspath $(TOOLS)) $(PYTEST) $(or $(TESTS),tests/hosts)

tests/hosts/node_modules: tests/hosts/package.json
	@cd $(@D) && $(NPM_INSTALL)
	@touch $@
