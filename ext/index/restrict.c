/* Conditions: each narrows a mask of rows. */
#include <math.h>

#include "base/timestamp.h"
#include "index/plan.h"

static bool is_logic(const expr *e) {
  return e->op == OP_AND || e->op == OP_OR || e->op == OP_NOT;
}

bool is_test(const node *n) {
  if (n->kind != NODE_OPERATION) return n->kind == NODE_MEMBER || n->kind == NODE_PRESENT;
  return is_logic(n->sql) || is_comparison(n->sql->op) || is_search(n->sql);
}

static void clear(batch *rows, uint8_t *mask) {
  memset(mask, 0, (size_t)rows->rows);
}

KERNEL void keep_code_range(const uint16_t *restrict codes, uint16_t first, uint16_t span,
                            uint8_t inside, uint8_t *restrict mask, int rows) {
  for (int i = 0; i < rows; i++) mask[i] &= ((uint16_t)(codes[i] - first) <= span) == inside;
}

/* One run of entries, or all but one, needs no look-up. */
void keep_entries(batch *rows, const vector *v, const uint8_t *restrict keeps,
                  uint8_t *restrict mask) {
  int edges[3], edge_count = 0;
  for (int i = 1; i < v->entry_count && edge_count < 3; i++)
    if (keeps[i] != keeps[i - 1]) edges[edge_count++] = i;
  if (edge_count == 0 && !keeps[0]) clear(rows, mask);
  if (edge_count == 1 || edge_count == 2)
    keep_code_range(v->codes, (uint16_t)edges[0],
                    (uint16_t)((edge_count == 2 ? edges[1] : v->entry_count) - edges[0] - 1),
                    !keeps[0], mask, rows->rows);
  const uint16_t *restrict codes = v->codes;
  for (int i = 0, count = edge_count == 3 ? rows->rows : 0; i < count; i++)
    mask[i] &= keeps[codes[i]];
}

KERNEL void keep_between(const double *restrict numbers, double low, double high,
                         uint8_t *restrict mask, int rows) {
  for (int i = 0; i < rows; i++) mask[i] &= (numbers[i] >= low) & (numbers[i] <= high);
}

KERNEL void keep_unequal(const double *restrict numbers, double other, uint8_t *restrict mask,
                         int rows) {
  for (int i = 0; i < rows; i++) mask[i] &= (numbers[i] < other) | (numbers[i] > other);
}

KERNEL void keep_null(const double *restrict numbers, uint8_t wanted, uint8_t *restrict mask,
                      int rows) {
  for (int i = 0; i < rows; i++) mask[i] &= (numbers[i] != numbers[i]) == wanted;
}

KERNEL void keep_ordered(const double *restrict left, const double *restrict right, uint8_t less,
                         uint8_t equal, uint8_t greater, uint8_t *restrict mask, int rows) {
  for (int i = 0; i < rows; i++)
    mask[i] &= ((left[i] < right[i]) & less) | ((left[i] == right[i]) & equal) |
               ((left[i] > right[i]) & greater);
}

bool keep_nulls(batch *rows, const vector *v, bool wanted, uint8_t *mask) {
  uint8_t *kept = v->form == FORM_CODES ? arena_take(rows->arena, (size_t)v->entry_count) : nullptr;
  for (int i = 0; kept && i < v->entry_count; i++)
    kept[i] = (v->entries[i].type == VALUE_NULL) == wanted;
  if (kept) keep_entries(rows, v, kept, mask);
  for (int i = 0; v->form == FORM_WORDS && i < rows->rows; i++)
    mask[i] &= words_are_null(v, i) == wanted;
  if (is_numeric(v)) keep_null(v->numbers, wanted, mask, rows->rows);
  return !failed(rows->arena->error);
}

/* Which outcomes of comparing the left side with the right one keep a row. */
typedef struct {
  bool less, equal, greater;
} outcomes;

static outcomes outcomes_of(operation op, bool wanted) {
  bool equal = op == OP_EQ || op == OP_IS || op == OP_LE || op == OP_GE,
       differs = op == OP_NE || op == OP_IS_NOT;
  return (outcomes){(differs || op == OP_LT || op == OP_LE) == wanted, equal == wanted,
                    (differs || op == OP_GT || op == OP_GE) == wanted};
}

static void keep_against_number(batch *rows, const vector *v, outcomes keeps, double other,
                                uint8_t *mask) {
  if (keeps.less && keeps.greater) return keep_unequal(v->numbers, other, mask, rows->rows);
  double low = keeps.less ? -INFINITY : keeps.equal ? other : nextafter(other, INFINITY);
  double high = keeps.greater ? INFINITY : keeps.equal ? other : nextafter(other, -INFINITY);
  if (v->highest < low || v->lowest > high)
    clear(rows, mask);
  else if (v->lowest < low || v->highest > high || v->has_null)
    keep_between(v->numbers, low, high, mask, rows->rows);
}

/* The number that compares with the vector's as `constant` does with the values they stand for. */
static bool as_bound(const vector *v, value constant, double *bound) {
  if (v->form != FORM_TIMES)
    return value_is_number(constant) && fabs(*bound = value_as_real(constant)) < EXACT_LIMIT;
  if (constant.type != VALUE_TEXT) return false;
  /* A prefix of the stored spelling sorts just before the first time that has it. */
  size_t size = constant.bytes.size;
  char whole[] = "0000-00-00 00:00:00.000000";
  int64_t micros;
  if (size < 10 || size > TIMESTAMP_SIZE) return false;
  memcpy(whole, constant.bytes.at, size);
  if (!timestamp_parse_stored((text){whole, TIMESTAMP_SIZE}, &micros)) return false;
  *bound = (double)micros - (size < TIMESTAMP_SIZE ? 0.5 : 0);
  return true;
}

/* Whether SQLite would compare the two sides as they are. */
static bool needs_no_conversion(const node *varying, const node *constant) {
  value v = constant->constant;
  bool can_be_number =
      v.type == VALUE_TEXT && !(v.bytes.size >= 10 && v.bytes.at[4] == '-' && v.bytes.at[7] == '-');
  bool both_numeric =
      constant->affinity >= AFFINITY_NUMERIC && varying->affinity >= AFFINITY_NUMERIC;
  if (constant->affinity > AFFINITY_BLOB && constant->affinity != varying->affinity &&
      !both_numeric)
    return false;
  return varying->affinity == AFFINITY_TEXT
             ? !value_is_number(v)
             : varying->affinity < AFFINITY_NUMERIC || !can_be_number;
}

static bool compare_entries(batch *rows, const vector *v, outcomes keeps, bool keeps_null,
                            value other, uint8_t *mask) {
  uint8_t *kept = arena_take(rows->arena, (size_t)v->entry_count);
  for (int i = 0; kept && i < v->entry_count; i++) {
    value entry = v->entries[i];
    bool differs_in_size = keeps.less == keeps.greater && entry.type == VALUE_TEXT &&
                           other.type == VALUE_TEXT && entry.bytes.size != other.bytes.size;
    int order = differs_in_size ? 1 : value_compare(entry, other);
    kept[i] = entry.type == VALUE_NULL ? keeps_null
              : order < 0              ? keeps.less
              : order > 0              ? keeps.greater
                                       : keeps.equal;
  }
  if (kept) keep_entries(rows, v, kept, mask);
  return kept;
}

/* Each of these is false, with no error, if it has no kernel for what it is given. */

static bool compare_with_constant(batch *rows, const node *n, const vector *v, int constant_at,
                                  bool wanted, uint8_t *mask) {
  operation op = constant_at ? n->sql->op : mirrored(n->sql->op);
  const node *constant = n->inputs[constant_at];
  const expr *written = see_through(argument(n->sql, constant_at));
  bool is_identity = op == OP_IS || op == OP_IS_NOT,
       is_null = constant->constant.type == VALUE_NULL;
  /* x IS TRUE asks about truth, not about 1. */
  if (!needs_no_conversion(n->inputs[!constant_at], constant) ||
      (is_identity && written->kind == EXPR_LITERAL && written->name &&
       is_letter(written->name[0])))
    return false;
  if (is_null && !is_identity) return clear(rows, mask), true;
  outcomes keeps = outcomes_of(op, wanted);
  if (is_null) return keep_nulls(rows, v, keeps.equal, mask);
  if (v->form == FORM_CODES)
    return compare_entries(rows, v, keeps, is_identity && keeps.less, constant->constant, mask);
  double bound;
  if (v->form == FORM_WORDS || (is_identity && keeps.less) ||
      !as_bound(v, constant->constant, &bound))
    return false;
  keep_against_number(rows, v, keeps, bound, mask);
  return true;
}

static bool compare(batch *rows, const node *n, const vector **sides, bool wanted, uint8_t *mask) {
  for (int i = 2; i--;)
    if (n->inputs[i]->kind == NODE_CONSTANT)
      return n->inputs[!i]->kind != NODE_CONSTANT &&
             compare_with_constant(rows, n, sides[!i], i, wanted, mask);
  operation op = n->sql->op;
  if (op == OP_IS || op == OP_IS_NOT || !is_numeric(sides[0]) || !is_numeric(sides[1]) ||
      (sides[0]->form == FORM_TIMES) != (sides[1]->form == FORM_TIMES))
    return false;
  outcomes keeps = outcomes_of(op, wanted);
  keep_ordered(sides[0]->numbers, sides[1]->numbers, keeps.less, keeps.equal, keeps.greater, mask,
               rows->rows);
  return true;
}

bool keep_truth(batch *rows, const vector *v, bool wanted, uint8_t *mask) {
  if (!v) return false;
  if (is_number_form(v))
    return keep_against_number(rows, v, (outcomes){wanted, !wanted, wanted}, 0, mask), true;
  uint8_t *kept = v->form == FORM_CODES ? arena_take(rows->arena, (size_t)v->entry_count)
                                        : decline(rows->planner);
  for (int i = 0; kept && i < v->entry_count; i++) {
    if (v->entries[i].type >= VALUE_TEXT) return decline(rows->planner);
    kept[i] = v->entries[i].type != VALUE_NULL && (value_as_real(v->entries[i]) != 0) == wanted;
  }
  if (kept) keep_entries(rows, v, kept, mask);
  return kept;
}

static bool restrict_logic(batch *rows, node *n, bool wanted, uint8_t *restrict mask) {
  if (n->sql->op == OP_NOT) return restrict_to(rows, n->inputs[0], !wanted, mask);
  if ((n->sql->op == OP_AND) == wanted)
    return restrict_to(rows, n->inputs[0], wanted, mask) &&
           restrict_to(rows, n->inputs[1], wanted, mask);
  uint8_t *restrict others = mask_copy(rows, mask);
  int count = rows->rows;
  if (!others || !restrict_to(rows, n->inputs[0], wanted, mask)) return false;
  for (int i = 0; i < count; i++) others[i] &= !mask[i];
  if (!restrict_to(rows, n->inputs[1], wanted, others)) return false;
  for (int i = 0; i < count; i++) mask[i] |= others[i];
  return true;
}

static bool restrict_membership(batch *rows, node *n, bool wanted, uint8_t *mask) {
  const vector *keys = evaluate_keys(rows, n->inputs[0], mask);
  if (!keys) return false;
  if (wanted && (keys->highest < (double)n->table->base ||
                 keys->lowest >= (double)(n->table->base + n->table->size)))
    return clear(rows, mask), true;
  key_table_restrict(n->table, keys, wanted, mask, rows->rows);
  if (wanted || n->kind == NODE_PRESENT) return true;
  if (n->table->has_null) clear(rows, mask);
  if (!n->table->is_empty) keep_null(keys->numbers, false, mask, rows->rows);
  return true;
}

bool restrict_to(batch *rows, node *n, bool wanted, uint8_t *mask) {
  if (!is_test(n)) return keep_truth(rows, evaluate(rows, n, mask), wanted, mask);
  if (n->kind != NODE_OPERATION) return restrict_membership(rows, n, wanted, mask);
  if (is_logic(n->sql)) return restrict_logic(rows, n, wanted, mask);
  const vector **inputs = evaluate_inputs(rows, n, mask);
  if (inputs &&
      !(is_search(n->sql) ? search_restrict(rows, n, inputs, wanted, mask)
                          : compare(rows, n, inputs, wanted, mask)) &&
      !failed(rows->arena->error))
    keep_truth(rows, evaluate_in_sql(rows, n, inputs, mask), wanted, mask);
  return !failed(rows->arena->error);
}
