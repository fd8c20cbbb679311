# `make demo` asks eight questions of a sample, and `make demo DB=path` of your own file, read-only.
.PHONY: demo
demo: all $(if $(DB),,$(BUILD)/demo.db)
	@sqlite3 -readonly -init /dev/null -cmd '.load $(BUILD)/spans' "$(or $(DB),$(BUILD)/demo.db)" < demo/ask.sql

$(BUILD)/demo.db: demo/traces.jsonl demo/annotations.sql $(BUILD)/sqlite-spans
	@rm -f $@ $@-wal $@-shm
	@$(BUILD)/sqlite-spans import $@ demo/traces.jsonl
	@sqlite3 -init /dev/null $@ < demo/annotations.sql
