# The C example, built as a user would build it: from the public header and library alone.
test-programs: $(BUILD)/embed
$(BUILD)/embed: demo/embed.c $(BUILD)/public/libsqlite_spans.a
	@$(CC) -std=c23 -Iinclude $(WARNINGS) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARY_LIBS) \
	  $(shell pkg-config --cflags --libs sqlite3) -o $@
