/* SQLite looks at the clock only between opcodes, and one call of some built-ins can outlast any
 * deadline. In the sandbox these watch over such calls. */
#include "base/timestamp.h"
#include "guard/internal.h"

enum {
  STEPS_PER_MICROSECOND = 400, /* of a built-in at its slowest */
  LONGEST_CALL_MICROS = 250 * 1000,
  LONGEST_NEW_PATH = 2000,
  MOST_COUNTED_BYTES = 32 << 20,
};

/* The bytes that printf() may be asked to pad or repeat. */
static double padding_of(text format, int count, sqlite3_value **arguments) {
  double total = 0, number = 0;
  for (size_t i = 0, in_field = 0; i <= format.size; i++) {
    char c = i < format.size ? format.at[i] : 0;
    if (in_field && is_digit(c)) {
      number = number * 10 + (c - '0');
      continue;
    }
    total += number;
    number = 0;
    in_field = c == '%' ? !in_field : in_field && !is_letter(c);
  }
  for (int i = 0; format.at && i < count && memchr(format.at, '*', format.size); i++) {
    /* Only a precision of %c repeats without checking the length as it goes. */
    if (memchr(format.at, 'c', format.size))
      total += __builtin_fabs(sqlite3_value_double(arguments[i]));
  }
  return total;
}

/* The most steps that the built-in `name` can take on these arguments. */
static double worst_case(const char *name, int count, sqlite3_value **arguments) {
  if (word_in(name, "printf format"))
    return padding_of(text_of_argument(arguments[0]), count - 1, arguments + 1);
  double product =
      count > 1 ? (double)sqlite3_value_bytes(arguments[0]) * sqlite3_value_bytes(arguments[1]) : 0;
  /* Comparing bytes in bulk is far quicker than a loop, and a JSON member takes several. */
  return word_in(name, "ltrim rtrim trim unhex") ? product : product / 32;
}

static void finalize(void *statement) {
  sqlite3_finalize(statement);
}

static sqlite3_stmt *prepare_call(connection *c, const char *name, int count, error *e) {
  buffer sql = {};
  sqlite3_stmt *statement;
  buffer_format(&sql, "SELECT %s(?", name);
  for (int i = 1; i < count; i++) buffer_string(&sql, ", ?");
  buffer_char(&sql, ')');
  connection_prepare(c, buffer_terminate(&sql), &statement, e);
  buffer_free(&sql);
  return statement;
}

/* spans_metered(name, ...): the built-in itself, once its worst case is known to fit the time left
 */
static void metered_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  sandbox *box = sqlite3_user_data(context);
  text name = count > 1 ? text_of_argument(arguments[0]) : NO_TEXT;
  const known_function *function = name.at ? known_function_named(name.at) : nullptr;
  if (!function) return sqlite3_result_error_nomem(context);
  double micros = worst_case(name.at, count - 1, arguments + 1) / STEPS_PER_MICROSECOND;
  error e;
  error_clear(&e);
  if (micros > LONGEST_CALL_MICROS ||
      (micros > 1000 && monotonic_micros() + (int64_t)micros > box->deadline)) {
    error_refuse(&box->denial,
                 word_in(name.at, "printf format") ? "result_value_too_large" : "timeout",
                 NO_OFFSET, "%s() on values this large could outlast the deadline", name.at);
    error_hint(&box->denial, "shorten its arguments, with substr() for instance");
    return sqlite3_result_error_code(context, SQLITE_AUTH);
  }
  sqlite3_stmt *kept = sqlite3_get_auxdata(context, 0),
               *call = kept ? kept : prepare_call(box->inside, function->name, count - 1, &e);
  for (int i = 1; i < count && !failed(&e); i++)
    error_check(&e, box->inside->db, sqlite3_bind_value(call, i, arguments[i]));
  if (!failed(&e) && connection_step(box->inside, call, &e))
    sqlite3_result_value(context, sqlite3_column_value(call, 0));
  if (call) sqlite3_reset(call), sqlite3_clear_bindings(call);
  if (failed(&e)) error_result(&e, context);
  if (!kept) sqlite3_set_auxdata(context, 0, call, finalize);
}

/* spans_counted(x): x, until the JSON aggregates of this call have taken in too much */
static void counted_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  sandbox *box = sqlite3_user_data(context);
  int type = sqlite3_value_type(arguments[0]);
  box->counted_bytes +=
      4 +
      (type == SQLITE_TEXT || type == SQLITE_BLOB ? (size_t)sqlite3_value_bytes(arguments[0]) : 0);
  if (box->counted_bytes > MOST_COUNTED_BYTES)
    sqlite3_result_error_toobig(context);
  else
    sqlite3_result_value(context, arguments[0]);
}

/* spans_short_path(x): x, unless it is a JSON path too long to create */
static void short_path_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  if (sqlite3_value_bytes(arguments[0]) > LONGEST_NEW_PATH)
    sqlite3_result_error(context, "a path to set or insert takes at most 2000 bytes", -1);
  else
    sqlite3_result_value(context, arguments[0]);
}

int meters_register(sandbox *box) {
  enum { PASSES_JSON = SQLITE_SUBTYPE | GIVES_JSON };
  static const struct {
    const char *name;
    int count, flags;
    void (*function)(sqlite3_context *, int, sqlite3_value **);
  } METERS[] = {{"instr", 2, PURE_FUNCTION, instr_function},
                {"like", 2, PURE_FUNCTION, like_function},
                {"like", 3, PURE_FUNCTION, like_function},
                {"glob", 2, PURE_FUNCTION, glob_function},
                {"spans_metered", -1, SQLITE_DIRECTONLY | PASSES_JSON, metered_function},
                {"spans_short_path", 1, SQLITE_DIRECTONLY, short_path_function},
                {"spans_counted", 1, SQLITE_DIRECTONLY | PASSES_JSON, counted_function}};
  int rc = SQLITE_OK;
  for (size_t i = 0; rc == SQLITE_OK && i < COUNT_OF(METERS); i++)
    rc = sqlite3_create_function(box->inside->db, METERS[i].name, METERS[i].count,
                                 SQLITE_UTF8 | METERS[i].flags, box, METERS[i].function, nullptr,
                                 nullptr);
  return rc;
}
