/* SQLite looks at the clock only between opcodes, and one call of some built-ins can outlast any
 * deadline. In the sandbox these stand in for them, and give the same answers. */
#include "base/timestamp.h"
#include "guard/internal.h"

enum {
  QUICK_STEPS = 2 * 1000 * 1000, /* pattern bytes times text bytes that need no watching */
  STEPS_PER_MICROSECOND = 400,   /* of a built-in at its slowest */
  LONGEST_CALL_MICROS = 250 * 1000,
  LONGEST_NEW_PATH = 2000,
  MOST_COUNTED_BYTES = 32 << 20,
};

static sandbox *sandbox_in(sqlite3_context *context) {
  return sqlite3_user_data(context);
}

static bool any_is(int type, int count, sqlite3_value **arguments) {
  for (int i = 0; i < count; i++)
    if (sqlite3_value_type(arguments[i]) == type) return true;
  return false;
}

/* instr(haystack, needle), in linear time */
static void instr_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  if (any_is(SQLITE_NULL, count, arguments)) return;
  value haystack, needle;
  if (!value_of_argument(arguments[0], &haystack) || !value_of_argument(arguments[1], &needle))
    return sqlite3_result_error_nomem(context);
  bool in_bytes = haystack.type == VALUE_BLOB && needle.type == VALUE_BLOB;
  text whole = in_bytes ? haystack.bytes : text_of_argument(arguments[0]),
       part = in_bytes ? needle.bytes : text_of_argument(arguments[1]);
  if (!whole.at || !part.at) return sqlite3_result_error_nomem(context);
  const char *found = part.size ? memmem(whole.at, whole.size, part.at, part.size) : whole.at;
  int64_t position = found != NULL;
  for (const char *at = whole.at; found && at < found; at++)
    position += in_bytes || (at[1] & 0xC0) != 0x80;
  sqlite3_result_int64(context, position);
}

typedef struct {
  sandbox *box;
  bool is_glob;
  char escape;
} matcher;

static bool matches_at_once(matcher m, const char *pattern, const char *subject) {
  return (m.is_glob ? sqlite3_strglob(pattern, subject)
                    : sqlite3_strlike(pattern, subject, (unsigned)m.escape)) == 0;
}

static const char *skip_character(const char *at) {
  if (!*at) return at;
  for (bool is_lead = (uint8_t)*at++ >= 0xC0; is_lead && (*at & 0xC0) == 0x80;) at++;
  return at;
}

/* Past the part of a pattern that matches one character. */
static const char *skip_element(matcher m, const char *at) {
  if (m.is_glob && *at == '[') {
    const char *first = at + 1 + (at[1] == '^'), *close = *first ? strchr(first + 1, ']') : NULL;
    return close ? close + 1 : at + strlen(at);
  }
  return skip_character(m.escape && *at == m.escape ? at + 1 : at);
}

/* Each run between two wildcards has a fixed length, so its leftmost match is the best. SQLite
 * tests one run at one place, which is quick, and we look at the clock in between. */
static bool matches_in_steps(matcher m, const char *pattern, const char *subject, buffer *run) {
  char wildcard = m.is_glob ? '*' : '%';
  for (bool floats = false;; floats = true) {
    const char *end = pattern;
    size_t length = 0;
    for (; *end && *end != wildcard; length++) end = skip_element(m, end);
    if (floats && !length && !*end) return true;
    run->size = 0;
    buffer_add(run, pattern, (size_t)(end - pattern) + (*end != 0));
    if (!buffer_terminate(run)) return false;
    for (size_t steps = 0; !matches_at_once(m, run->at, subject);
         subject = skip_character(subject)) {
      if (!floats || !*subject) return false;
      if ((steps += run->size) < QUICK_STEPS / 16) continue;
      if (sandbox_must_stop(m.box)) return false;
      steps = 0;
    }
    if (!*end) return true;
    while (length--) subject = skip_character(subject);
    pattern = end + 1;
  }
}

/* Respells a pattern with a backslash for its escape character, which may be any, even %. */
static void respell_escapes(buffer *out, const char *pattern, text escape) {
  while (*pattern) {
    bool is_escape = strncmp(pattern, escape.at, escape.size) == 0;
    if (is_escape || *pattern == '\\') buffer_char(out, '\\');
    if (is_escape) pattern += escape.size;
    const char *next = skip_character(pattern);
    buffer_add(out, pattern, (size_t)(next - pattern));
    pattern = next;
  }
}

static void match(sqlite3_context *context, int count, sqlite3_value **arguments, bool is_glob) {
  matcher m = {sandbox_in(context), is_glob, count == 3 ? '\\' : 0};
  if (any_is(SQLITE_BLOB, 2, arguments) && sqlite3_compileoption_used("LIKE_DOESNT_MATCH_BLOBS"))
    return sqlite3_result_int(context, 0);
  if (any_is(SQLITE_NULL, count, arguments)) return;
  text pattern = text_of_argument(arguments[0]), subject = text_of_argument(arguments[1]),
       escape = text_of_argument(arguments[count - 1]);
  if (!pattern.at || !subject.at || !escape.at) return sqlite3_result_error_nomem(context);
  if (pattern.size > (size_t)sqlite3_limit(m.box->inside->db, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, -1))
    return sqlite3_result_error(context, "LIKE or GLOB pattern too complex", -1);
  if (count == 3 && (!*escape.at || *skip_character(escape.at)))
    return sqlite3_result_error(context, "ESCAPE expression must be a single character", -1);
  buffer respelled = {0}, run = {0};
  if (count == 3) respell_escapes(&respelled, pattern.at, text_of(escape.at));
  const char *plain = count == 3 ? buffer_terminate(&respelled) : pattern.at;
  /* SQLite recurses once for each wildcard, so a long pattern goes in steps too. */
  bool is_quick = pattern.size <= 200 && pattern.size * subject.size <= QUICK_STEPS;
  if (plain)
    sqlite3_result_int(context, is_quick ? matches_at_once(m, plain, subject.at)
                                         : matches_in_steps(m, plain, subject.at, &run));
  if (!plain || run.failed) sqlite3_result_error_nomem(context);
  if (subject.size > QUICK_STEPS / 256 && sandbox_must_stop(m.box))
    sqlite3_result_error_code(context, SQLITE_INTERRUPT);
  if (m.box->stopped) sqlite3_result_error_code(context, SQLITE_INTERRUPT);
  buffer_free(&respelled);
  buffer_free(&run);
}

/* like(pattern, text [, escape]) */
static void like_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  match(context, count, arguments, false);
}

/* glob(pattern, text) */
static void glob_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  match(context, count, arguments, true);
}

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
  buffer sql = {0};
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
  sandbox *box = sandbox_in(context);
  text name = count > 1 ? text_of_argument(arguments[0]) : NO_TEXT;
  const known_function *function = name.at ? known_function_named(name.at) : NULL;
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
static void counted_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  sandbox *box = sandbox_in(context);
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
static void short_path_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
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
    rc =
        sqlite3_create_function(box->inside->db, METERS[i].name, METERS[i].count,
                                SQLITE_UTF8 | METERS[i].flags, box, METERS[i].function, NULL, NULL);
  return rc;
}
