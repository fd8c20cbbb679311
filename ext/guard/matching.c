/* instr(), LIKE and GLOB for the sandbox: the built-ins' answers, in time that a deadline can cut
 * short. */
#include "guard/internal.h"

enum {
  QUICK_STEPS = 2 * 1000 * 1000, /* pattern bytes times text bytes that need no watching */
};

static bool any_is(int type, int count, sqlite3_value **arguments) {
  for (int i = 0; i < count; i++)
    if (sqlite3_value_type(arguments[i]) == type) return true;
  return false;
}

/* instr(haystack, needle), in linear time */
void instr_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  if (any_is(SQLITE_NULL, count, arguments)) return;
  value haystack, needle;
  if (!value_of_argument(arguments[0], &haystack) || !value_of_argument(arguments[1], &needle))
    return sqlite3_result_error_nomem(context);
  bool in_bytes = haystack.type == VALUE_BLOB && needle.type == VALUE_BLOB;
  text whole = in_bytes ? haystack.bytes : text_of_argument(arguments[0]),
       part = in_bytes ? needle.bytes : text_of_argument(arguments[1]);
  if (!whole.at || !part.at) return sqlite3_result_error_nomem(context);
  const char *found = part.size ? memmem(whole.at, whole.size, part.at, part.size) : whole.at;
  int64_t position = found != nullptr;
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
    const char *first = at + 1 + (at[1] == '^'), *close = *first ? strchr(first + 1, ']') : nullptr;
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
  matcher m = {sqlite3_user_data(context), is_glob, count == 3 ? '\\' : 0};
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
  buffer respelled = {}, run = {};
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
void like_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  match(context, count, arguments, false);
}

/* glob(pattern, text) */
void glob_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  match(context, count, arguments, true);
}
