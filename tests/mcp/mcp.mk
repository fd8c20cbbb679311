# `make test-mcp TOOLS=prefix` drives the MCP server with the official clients and conformance suite.
# The prefix is a conda environment with python, pytest and mcp. Node.js 26 fetches the rest.
MCP_CLIENTS = $(BUILD)/mcp-clients
WITH_TOOLS = $(if $(TOOLS),PATH="$(abspath $(TOOLS))/bin:$$PATH")

.PHONY: test-mcp
test-mcp: all $(MCP_CLIENTS)/package.json
	@cp tests/mcp/*.mjs $(MCP_CLIENTS)
	@$(WITH_TOOLS) SPANS_BUILD=$(abspath $(BUILD)) python3 -m pytest -q -p no:cacheprovider \
	  $(or $(TESTS),tests/mcp)

$(MCP_CLIENTS)/package.json: tests/mcp/package.json
	@mkdir -p $(@D) && cp $< $@
	@cd $(@D) && $(NPM_INSTALL) || { rm package.json; exit 1; }
