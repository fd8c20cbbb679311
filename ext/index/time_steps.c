/* How coarsely an expression looks at a time. SQLite then evaluates it once an hour, say, and not
 * once a row. Every answer here must divide the true step; 0 claims nothing. */
#include "base/number.h"
#include "base/timestamp.h"
#include "index/plan.h"
#include "sql/print.h"

enum { MINUTE = 60, HOUR = 3600, DAY = 86400 };

static text text_argument(expr *e, int i) {
  const expr *given = i < e->arguments.count ? see_through(argument(e, i)) : nullptr;
  return given && is_text_constant(given) ? given->constant.bytes : NO_TEXT;
}

static int64_t integer_argument(expr *e, int i) {
  const expr *given = i < e->arguments.count ? see_through(argument(e, i)) : nullptr;
  return given && is_constant(given) && given->constant.type == VALUE_INTEGER
             ? given->constant.integer
             : 0;
}

static int64_t common_divisor(int64_t a, int64_t b) {
  return b ? common_divisor(b, a % b) : a < 0 ? -a : a;
}

/* For the first `length` characters of "YYYY-MM-DD HH:MM:SS". */
static int64_t step_of_prefix(int64_t length) {
  static const short FROM_ELEVEN[] = {0, HOUR, HOUR, HOUR, 600, MINUTE, MINUTE, 10, 1, 1};
  return length < 1 || length > 20 ? 0 : length <= 11 ? DAY : FROM_ELEVEN[length - 11];
}

static int64_t step_of_format(text format) {
  int64_t step = format.at ? DAY : 0;
  for (size_t i = 0; step && i + 1 < format.size; i++) {
    if (format.at[i] != '%') continue;
    char c = format.at[++i];
    int64_t own = !c                            ? 0
                  : strchr("%YmdejwWFGguUV", c) ? DAY
                  : strchr("HIklpP", c)         ? HOUR
                  : strchr("MR", c)             ? MINUTE
                  : strchr("SsT", c)            ? 1
                                                : 0;
    if (own < step) step = own;
  }
  return step;
}

static int64_t step_after_modifier(int64_t step, text modifier) {
  static const struct {
    const char *names;
    int seconds;
  } UNITS[] = {{"day days month months year years", DAY},
               {"hour hours", HOUR},
               {"minute minutes", MINUTE},
               {"second seconds", 1}};
  const char *space = modifier.at ? memchr(modifier.at, ' ', modifier.size) : nullptr;
  if (!space) return 0;
  text first = {modifier.at, (size_t)(space - modifier.at)},
       rest = {space + 1, modifier.size - first.size - 1};
  if (text_is_name(first, "start") || text_is_name(first, "weekday")) return step;
  int64_t amount;
  for (size_t i = 0; number_parse_integer(first, &amount) && i < COUNT_OF(UNITS); i++)
    if (text_is_among(rest, UNITS[i].names))
      return common_divisor(step, amount % DAY * UNITS[i].seconds);
  return 0;
}

/* Starts from `step`, the finest that anything looks at the function's result. */
static int64_t step_of_clock(expr *e, int64_t step) {
  for (int i = is_call(e, "strftime") ? 2 : 1; step && i < e->arguments.count; i++)
    step = step_after_modifier(step, text_argument(e, i));
  return step;
}

/* How many characters of the stored spelling a clock function's result begins with. */
static int64_t standard_length(expr *e) {
  static const char STANDARD[] = "%Y-%m-%d %H:%M:%S";
  if (is_call(e, "datetime")) return TIMESTAMP_WHOLE_SIZE;
  text format = is_call(e, "strftime") ? text_argument(e, 0) : NO_TEXT;
  size_t same = 0;
  while (same < format.size && STANDARD[same] && format.at[same] == STANDARD[same]) same++;
  /* Each field but the year is as long as its code; a lone % at the end is not a field. */
  return same < 2 ? 0 : (int64_t)(same + 2 - (STANDARD[same - 1] == '%'));
}

static int64_t seconds_step_of(expr *e, expr **inner) {
  if (is_call(e, "date")) return step_of_clock(e, DAY);
  if (is_call(e, "strftime")) return step_of_clock(e, step_of_format(text_argument(e, 0)));
  if (is_call(e, "datetime") || is_call(e, "time") || is_call(e, "unixepoch"))
    return step_of_clock(e, 1);
  expr *first = e->arguments.count ? see_through(argument(e, 0)) : nullptr;
  if (first && e->kind == EXPR_LIKE && e->arguments.count == 2 && same_name(e->name, "like")) {
    text pattern = text_argument(e, 1);
    bool is_prefix =
        pattern.size && memchr(pattern.at, '%', pattern.size) == pattern.at + pattern.size - 1;
    return is_prefix ? step_of_prefix((int64_t)pattern.size - 1) : 0;
  }
  if (first && (is_call(e, "substr") || is_call(e, "substring"))) {
    int64_t start = integer_argument(e, 1), length = integer_argument(e, 2);
    int64_t end = start > 0 && start < 99 && length > 0 && length < 99 ? start + length - 1 : 0;
    if (first->kind != EXPR_CALL) return step_of_prefix(end);
    *inner = first;
    return end <= standard_length(first) ? step_of_clock(first, step_of_prefix(end)) : 0;
  }
  /* strftime('%M', t) / 10 */
  int64_t minutes = first && is_binary(e, OP_DIVIDE) ? integer_argument(e, 1) : 0;
  if (minutes <= 0 || 60 % minutes) return 0;
  if (is_cast_to(first, "INTEGER")) first = see_through(argument(first, 0));
  *inner = first;
  return is_call(first, "strftime") && text_is(text_argument(first, 0), "%M")
             ? step_of_clock(first, minutes * MINUTE)
             : 0;
}

int64_t time_step_of(expr *e, expr **inner) {
  *inner = nullptr;
  return seconds_step_of(e, inner) * MICROS_PER_SECOND;
}
