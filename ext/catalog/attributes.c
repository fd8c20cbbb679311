#include "catalog/attributes.h"

#include "base/json_path.h"
#include "base/value.h"

/* NO_TEXT if SQLite does not take the blob for JSON. */
static text spell_out(connection *c, arena *a, sqlite3_value *blob) {
  error outcome;
  error_clear(&outcome);
  sqlite3_stmt *spelled;
  value json = NULL_VALUE;
  if (connection_prepare_trusted(c, "SELECT json(?)", &spelled, &outcome) &&
      error_check(&outcome, c->db, sqlite3_bind_value(spelled, 1, blob)) &&
      connection_step_trusted(c, spelled, &outcome))
    json = value_keep_argument(a, sqlite3_column_value(spelled, 0));
  sqlite3_finalize(spelled);
  if (error_ends_statement(&outcome)) error_copy(a->error, &outcome);
  return json.type == VALUE_TEXT ? json.bytes : NO_TEXT;
}

text document_text(connection *c, arena *a, sqlite3_value *stored) {
  int type = sqlite3_value_type(stored);
  text document = type == SQLITE_BLOB ? spell_out(c, a, stored) : NO_TEXT;
  if (!document.at) document = text_of_argument(stored);
  if (!document.at && type != SQLITE_NULL) error_no_memory(a->error);
  return document;
}

text attribute_json(text attributes, const char *dotted) {
  text found = json_find_dotted(attributes, dotted);
  if (!found.at && strchr(dotted, '.')) found = json_member(attributes, dotted);
  return json_type_of(found) == JSON_NULL ? NO_TEXT : found;
}

text exception_json(text events, const char *dotted) {
  for (json_items event = json_items_of(events); json_next(&event);)
    if (json_string_equals(json_member(event.value, "name"), TEXT("exception")))
      return attribute_json(json_member(event.value, "attributes"), dotted);
  return NO_TEXT;
}
