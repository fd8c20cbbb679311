#include "base/error.h"

#include <stdarg.h>

#include "base/unicode.h"

void error_clear(error *e) {
  e->rc = SQLITE_OK;
  e->code = nullptr;
  e->offset = NO_OFFSET;
  e->sealed = false;
  e->message[0] = e->hint[0] = e->identifier[0] = '\0';
}

/* A message that fills its array may have been cut inside a character. */
static void format_into(char *out, size_t size, const char *format, va_list arguments) {
  sqlite3_vsnprintf((int)size, out, format, arguments);
  out[text_prefix(text_of(out), size - 2).size] = '\0';
  /* Stored bytes get quoted, and hosts such as Python fail on a message that is not UTF-8. */
  for (text rest = text_of(out); rest.size;) {
    size_t place = (size_t)(rest.at - out);
    if (unicode_next(&rest) < 0) memset(out + place, '?', (size_t)(rest.at - out) - place);
  }
}

static void record(error *e, int rc, const char *code, int offset, const char *format,
                   va_list arguments) {
  e->sealed = failed(e);
  if (e->sealed) return;
  e->rc = rc;
  e->code = code;
  e->offset = offset;
  format_into(e->message, sizeof e->message, format, arguments);
}

bool error_set(error *e, int rc, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  record(e, rc, nullptr, NO_OFFSET, format, arguments);
  va_end(arguments);
  return false;
}

bool error_copy(error *e, const error *from) {
  return error_set(e, from->rc, "%s", from->message);
}

bool error_refuse(error *e, const char *code, int offset, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  record(e, SQLITE_ERROR, code, offset, format, arguments);
  va_end(arguments);
  return false;
}

bool error_hint(error *e, const char *format, ...) {
  if (e->sealed) return false;
  va_list arguments;
  va_start(arguments, format);
  format_into(e->hint, sizeof e->hint, format, arguments);
  va_end(arguments);
  return false;
}

bool error_names(error *e, const char *identifier) {
  text kept = text_prefix(text_of(identifier), sizeof e->identifier - 1);
  if (!e->sealed)
    sqlite3_snprintf(sizeof e->identifier, e->identifier, "%.*s", (int)kept.size, kept.at);
  return false;
}

bool error_no_memory(error *e) {
  return error_set(e, SQLITE_NOMEM, "out of memory");
}

bool error_check(error *e, sqlite3 *db, int rc) {
  if (rc == SQLITE_OK || rc == SQLITE_ROW || rc == SQLITE_DONE) return true;
  if (rc == SQLITE_IOERR_NOMEM) return error_no_memory(e);
  bool is_current = (sqlite3_errcode(db) & 0xFF) == (rc & 0xFF);
  return error_set(e, rc & 0xFF, "%s", is_current ? sqlite3_errmsg(db) : sqlite3_errstr(rc));
}

char *error_text(const error *e) {
  return sqlite3_mprintf("%s%s%s", e->message, e->hint[0] ? "\nhint: " : "", e->hint);
}

void error_result(const error *e, sqlite3_context *context) {
  char *message = e->rc == SQLITE_NOMEM ? nullptr : error_text(e);
  if (!message) {
    sqlite3_result_error_nomem(context);
    return;
  }
  sqlite3_result_error(context, message, -1);
  sqlite3_result_error_code(context, e->rc);
  sqlite3_free(message);
}

int error_to_table(const error *e, sqlite3_vtab *table) {
  if (!failed(e)) return SQLITE_OK;
  sqlite3_free(table->zErrMsg);
  table->zErrMsg = error_text(e);
  return table->zErrMsg ? e->rc : SQLITE_NOMEM;
}

enum { SHOWN_BEFORE = 44, SHOWN_WIDTH = 76 };

void error_show_place(error *e, text source, const char *what) {
  if (!e->code || e->offset == NO_OFFSET || (size_t)e->offset > source.size) return;
  const char *fault = source.at + e->offset, *start = fault, *end = fault;
  while (start > source.at && start[-1] != '\n' &&
         (fault - start < SHOWN_BEFORE || (*start & 0xC0) == 0x80))
    start--;
  while (end < source.at + source.size && *end != '\n' && *end != '\r') end++;
  bool is_cut = start > source.at && start[-1] != '\n';
  buffer shown = {};
  buffer_format(&shown, "%.*s, at offset %d of the %s\n  %s",
                (int)text_prefix(text_of(e->message), 190).size, e->message, e->offset, what,
                is_cut ? "…" : "");
  size_t width =
      is_cut + unicode_write_line(&shown, (text){start, (size_t)(fault - start)}, SHOWN_WIDTH);
  unicode_write_line(&shown, text_prefix((text){fault, (size_t)(end - fault)}, 90),
                     width < SHOWN_WIDTH ? SHOWN_WIDTH - width : 1);
  buffer_format(&shown, "\n  %*s^", (int)width, "");
  if (buffer_terminate(&shown) && shown.size < sizeof e->message)
    memcpy(e->message, shown.at, shown.size + 1);
  if (shown.failed) error_clear(e), error_no_memory(e);
  buffer_free(&shown);
}
