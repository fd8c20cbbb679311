# Real hosts and real installations. TOOLS is a conda prefix with Python, pip, Datasette and Node.js.
# From Debian it needs chromium, chromium-driver, python3-selenium, python3-venv and git.
.PHONY: test-hosts
test-hosts: all wheel tests/hosts/node_modules
	@SPANS_TOOLS=$(abspath $(TOOLS)) $(PYTEST) $(or $(TESTS),tests/hosts)

# better-sqlite3 is compiled against the headers of that Node.js, so nothing but packages is fetched.
tests/hosts/node_modules: tests/hosts/package.json
	@test -x "$(TOOLS)/bin/node" || { echo "Set TOOLS to a conda prefix that has Node.js."; exit 1; }
	@cd tests/hosts && export PATH="$(abspath $(TOOLS))/bin:$$PATH" && \
	  npm install --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error && \
	  cd node_modules/better-sqlite3 && CFLAGS=-O0 CXXFLAGS=-O0 npm_config_nodedir=$(abspath $(TOOLS)) \
	  npm run --silent build-release >/dev/null 2>../build.log || { cat ../build.log; exit 1; }
	@touch $@
