#include "tree/details.h"

#include "tree/attributes.h"
#include "tree/source.h"

bool details_read(connection *c, arena *a, int64_t span, const char *columns, text *cells) {
  buffer sql = {};
  int count = 0;
  const char *rest = columns;
  for (text word; next_word(&rest, &word); cells[count++] = NO_TEXT) {
    const char *name = arena_copy(a, word);
    buffer_format(&sql, "%s %s", count ? "," : "SELECT",
                  name && source_can_read(c, "spans", name, a->error) ? name : "NULL");
  }
  buffer_format(&sql, " FROM main.spans WHERE id = %lld", (long long)span);
  sqlite3_stmt *row;
  bool has_row = connection_prepare(c, buffer_terminate(&sql), &row, a->error) &&
                 connection_step(c, row, a->error);
  text word;
  for (int i = 0; has_row && next_word(&columns, &word); i++) {
    if (sqlite3_column_type(row, i) == SQLITE_NULL) continue;
    text stored = text_is(word, "attributes") || text_is(word, "events")
                      ? document_text(c, a, sqlite3_column_value(row, i))
                      : text_of_column(row, i);
    const char *copy = stored.at ? arena_copy(a, stored) : nullptr;
    if (copy)
      cells[i] = (text){copy, stored.size};
    else
      error_no_memory(a->error);
  }
  sqlite3_finalize(row);
  buffer_free(&sql);
  return !failed(a->error);
}

text details_exception(text events, text attributes, const char *key) {
  text found = exception_json(events, key);
  return found.at ? found : attribute_json(attributes, key);
}
