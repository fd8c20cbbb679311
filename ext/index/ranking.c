#include "index/ranking.h"

enum { RANKS_NUMBERS = 1, RANKS_TIMES = 2, RANKS_TEXT = 4 };

/* How SQLite rounds to decimals varies by version, but never by more than half of the last. */
bool ranking_start(block *b, order_term term, ranking *r) {
  expr *key = see_through(term.key);
  const expr *decimals =
      is_call(key, "round") && key->arguments.count == 2 ? see_through(argument(key, 1)) : nullptr;
  bool is_rounded = decimals && is_constant(decimals) && decimals->constant.type == VALUE_INTEGER &&
                    decimals->constant.integer >= 0 && decimals->constant.integer < 16;
  bool nulls_lead = term.nulls ? same_name(term.nulls, "first") : !term.descending;
  *r = (ranking){compile_node(b, b->root, is_rounded ? argument(key, 0) : key),
                 term.descending ? 1 : -1,
                 nulls_lead ? INFINITY : -INFINITY,
                 is_rounded ? pow(10, (double)-decimals->constant.integer) : 0,
                 .threshold = -INFINITY,
                 .kinds = is_rounded ? RANKS_NUMBERS : 0,
                 .is_rough = is_rounded};
  return r->value;
}

/* Text counts by as many of its first bytes as a double holds. */
static double number_for(ranking *r, value entry) {
  if (entry.type == VALUE_NULL) return NAN;
  r->kinds |= value_is_number(entry) ? RANKS_NUMBERS : entry.type == VALUE_TEXT ? RANKS_TEXT : ~0u;
  if (value_is_number(entry)) return value_as_real(entry);
  double number = 0;
  for (size_t i = 0; i < 6; i++)
    number = number * 256 + (i < entry.bytes.size ? (uint8_t)entry.bytes.at[i] : 0);
  return number;
}

static const vector *numbers_for_entries(batch *rows, ranking *r, const vector *v) {
  double *of_entry = arena_take(rows->arena, (size_t)v->entry_count * sizeof *of_entry),
         *numbers = of_entry ? new_numbers(rows) : nullptr;
  for (int i = 0; numbers && i < v->entry_count; i++) of_entry[i] = number_for(r, v->entries[i]);
  for (int i = 0; numbers && i < rows->rows; i++) numbers[i] = of_entry[v->codes[i]];
  return vector_of_numbers(rows->arena, FORM_REALS, numbers, rows->rows);
}

const vector *ranking_evaluate(batch *rows, ranking *r, const uint8_t *mask) {
  const vector *v = vector_narrow(rows->arena, evaluate(rows, r->value, mask), rows->rows);
  if (v && v->form == FORM_CODES)
    v = numbers_for_entries(rows, r, v);
  else if (v && v->lowest <= v->highest)
    r->kinds |= v->form == FORM_TIMES ? RANKS_TIMES : RANKS_NUMBERS;
  if (!v || !is_numeric(v) || r->kinds & (r->kinds - 1)) return decline(rows->planner);
  r->is_rough |= r->kinds == RANKS_TEXT || v->lowest <= -EXACT_LIMIT || v->highest >= EXACT_LIMIT;
  return v;
}
