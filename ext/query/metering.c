/* Routes the calls that could outlast a deadline, or grow unchecked, through the sandbox's meters.
 */
#include "query/rewrite.h"

enum { SHORT_PATTERN = 16 };

bool is_stored_value(expr *e) {
  while (definition_of(e = unaliased(e)) && query_of_source(e->source)->core_count == 1)
    e = definition_of(e);
  return e->kind == EXPR_COLUMN && e->source->table && !e->source->table->function;
}

static bool has_huge_width(text format) {
  size_t digits = 0;
  for (size_t i = 0; i < format.size && digits < 6; i++)
    digits = is_digit(format.at[i]) ? digits + 1 : 0;
  return digits == 6 || memchr(format.at, '*', format.size);
}

static bool needs_meter(const expr *e) {
  if (!(e->function->flags & FUNCTION_QUADRATIC) || e->arguments.count < 1) return false;
  expr *first = argument(e, 0);
  if (word_in(e->name, "printf format"))
    return !is_text_constant(first) || has_huge_width(first->constant.bytes);
  if (e->arguments.count < 2) return false;
  const expr *pattern = argument(e, 1);
  if (!is_text_constant(pattern)) return true;
  return pattern->constant.bytes.size >
         (first->may_be_large && !is_stored_value(first) ? 2 : SHORT_PATTERN);
}

static const known_function METERED = {"spans_metered", FUNCTION_VOLATILE, 0},
                            COUNTED = {"spans_counted", FUNCTION_VOLATILE, 0},
                            SHORT_PATH = {"spans_short_path", FUNCTION_VOLATILE, 0};

static bool wrap_argument(arena *a, expr *e, int i, const known_function *meter) {
  if (!(e->arguments.at[i] = expr_call(a, meter->name, argument(e, i)))) return false;
  argument(e, i)->function = meter;
  return true;
}

bool add_meters(arena *a, expr *e) {
  /* SQLite checks the length of these aggregates only once they are complete. */
  for (int i = 0; is_aggregate(e) != (e->over != nullptr) &&
                  (e->function->flags & FUNCTION_BUILDS_JSON) && i < e->arguments.count;
       i++)
    if (!wrap_argument(a, e, i, &COUNTED)) return false;
  /* Older SQLite recurses, with no limit, for each step of a path that these create. */
  bool creates_paths =
      (e->function->flags & FUNCTION_BUILDS_JSON) && word_in(e->name, "json_set json_insert");
  for (int i = 1; creates_paths && i < e->arguments.count; i += 2)
    if (!wrap_argument(a, e, i, &SHORT_PATH)) return false;
  if (!needs_meter(e)) return true;
  expr *metered =
      expr_call(a, METERED.name, expr_constant(a, text_value(text_of(e->function->name))));
  for (int i = 0; i < e->arguments.count; i++) metered = expr_add(a, metered, argument(e, i));
  if (!metered) return false;
  e->name = METERED.name, e->function = &METERED, e->arguments = metered->arguments;
  return true;
}
