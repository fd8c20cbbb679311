# `make demo-datasette` serves the sample, or DB=path, on loopback. It needs Datasette installed.
DATASETTE ?= $(if $(TOOLS),$(TOOLS)/bin/)datasette
PORT ?= 8001

.PHONY: demo-datasette
demo-datasette: $(BUILD)/wheel/spans.so $(if $(DB),,$(BUILD)/demo.db)
	@command -v $(DATASETTE) >/dev/null || { echo "This needs Datasette: pip install datasette"; exit 1; }
	@rm -rf $(BUILD)/site
	@$(PYTHON) -m zipfile -e "$$($(PYTHON) ext/bindings/backend.py $< $(BUILD)/site)" $(BUILD)/site
	@echo "Open http://127.0.0.1:$(PORT)/-/spans"
	@PYTHONPATH=$(BUILD)/site $(DATASETTE) serve --host 127.0.0.1 --port $(PORT) "$(or $(DB),$(BUILD)/demo.db)"
