/* Kernels for operations on numbers, which have too many distinct values to ask SQLite about each.
 * Integers are doubles here, so each kernel first checks by the bounds that they will stay exact.
 */
#include <math.h>

#include "index/plan.h"
#include "sql/print.h"

static bool is_all_null(const vector *v) {
  return is_numeric(v) ? v->lowest > v->highest : is_uniform(v) && v->entries[0].type == VALUE_NULL;
}
static double magnitude(const vector *v) {
  return is_all_null(v) ? 0 : fmax(fabs(v->lowest), fabs(v->highest));
}

#define EACH_ROW(result)                                                                           \
  for (int i = 0; i < rows; i++) {                                                                 \
    double x = left[i], y = right ? right[i] : constant;                                           \
    out[i] = (result);                                                                             \
  }                                                                                                \
  break

/* Adding zero turns the negative zero, which no integer has, into zero. */
KERNEL void apply(operation op, bool on_integers, const double *restrict left,
                  const double *restrict right, double constant, double *restrict out, int rows) {
  double zero = on_integers ? 0.0 : -0.0;
  switch (op == OP_DIVIDE && on_integers ? OP_NONE : op) {
  case OP_ADD: EACH_ROW(x + y);
  case OP_SUBTRACT: EACH_ROW(x - y);
  case OP_MULTIPLY: EACH_ROW(x * y + zero);
  case OP_DIVIDE: EACH_ROW(x / (y != 0 ? y : NAN));
  case OP_REMAINDER: EACH_ROW(x - __builtin_trunc(x / (y != 0 ? y : NAN)) * y + 0.0);
  default: EACH_ROW(__builtin_trunc(x / (y != 0 ? y : NAN)) + 0.0);
  }
}

static const vector *binary(batch *rows, operation op, const vector *left, const vector *right) {
  /* A constant on the right stays one number. */
  int right_rows = is_uniform(right) ? 1 : rows->rows;
  left = vector_narrow(rows->arena, left, rows->rows),
  right = vector_narrow(rows->arena, right, right_rows);
  if (!is_number_form(left) || !is_number_form(right)) return nullptr;
  bool on_integers = left->form == FORM_INTEGERS && right->form == FORM_INTEGERS;
  double reach =
      op == OP_MULTIPLY ? magnitude(left) * magnitude(right) : magnitude(left) + magnitude(right);
  if (on_integers ? reach >= EXACT_LIMIT : op == OP_REMAINDER) return nullptr;
  double *out = new_numbers(rows), ends[2];
  if (!out) return nullptr;
  apply(op, on_integers, left->numbers, right_rows == 1 ? nullptr : right->numbers,
        right->numbers[0], out, rows->rows);
  vector_form form = on_integers ? FORM_INTEGERS : FORM_REALS;
  if (right_rows != 1 || op == OP_REMAINDER || !isfinite(reach) || is_all_null(left))
    return vector_of_numbers(rows->arena, form, out, rows->rows);
  /* With a constant, each of the others keeps order or reverses it, so the ends give the bounds. */
  apply(op, on_integers, (double[]){left->lowest, left->highest}, nullptr, right->numbers[0], ends,
        2);
  if (isnan(ends[0])) return vector_of_constant(rows->arena, NULL_VALUE);
  vector *result = vector_with_bounds(rows->arena, form, out, fmin(ends[0], ends[1]),
                                      fmax(ends[0], ends[1]), left->has_null);
  if (result && op == OP_MULTIPLY) result->stride = fabs(right->numbers[0]);
  return result;
}

typedef enum { KEEP, TRUNCATE, FLOOR, CEILING, ROUND, ABSOLUTE, NEGATE } unary_kind;

KERNEL void apply_unary(unary_kind kind, double zero, const double *restrict left,
                        double *restrict out, int rows) {
  for (int i = 0; i < rows; i++) {
    double x = left[i];
    out[i] = zero + (kind == TRUNCATE  ? __builtin_trunc(x)
                     : kind == FLOOR   ? __builtin_floor(x)
                     : kind == CEILING ? __builtin_ceil(x)
                     : kind == ROUND   ? __builtin_trunc(x + (x < 0 ? -0.5 : 0.5)) + 0.0
                     : kind == NEGATE  ? 0 - x
                     : x < 0           ? -x
                                       : x);
  }
}

static const vector *unary(batch *rows, unary_kind kind, vector_form form, const vector *v) {
  if (kind == KEEP)
    return vector_with_bounds(rows->arena, form, v->numbers, v->lowest, v->highest, v->has_null);
  double *out = magnitude(v) < EXACT_LIMIT / 2 ? new_numbers(rows) : nullptr;
  if (out) apply_unary(kind, form == FORM_INTEGERS ? 0.0 : -0.0, v->numbers, out, rows->rows);
  return out ? vector_of_numbers(rows->arena, form, out, rows->rows) : nullptr;
}

static const vector *of_one_number(batch *rows, const expr *e, const vector *v) {
  if (!is_number_form(v)) return nullptr;
  if (is_cast_to(e, "INTEGER"))
    return unary(rows, v->form == FORM_INTEGERS ? KEEP : TRUNCATE, FORM_INTEGERS, v);
  if (is_cast_to(e, "REAL") || is_call(e, "spans_number")) return unary(rows, KEEP, FORM_REALS, v);
  if (e->op == OP_NEGATE || is_call(e, "abs"))
    return unary(rows, e->op ? NEGATE : ABSOLUTE, v->form, v);
  if (is_call(e, "round")) return unary(rows, ROUND, FORM_REALS, v);
  return e->kind == EXPR_CALL && word_in(e->name, "floor ceil ceiling")
             ? unary(rows, is_call(e, "floor") ? FLOOR : CEILING, v->form, v)
             : nullptr;
}

KERNEL void take_numbers(const double *restrict numbers, const uint8_t *restrict taken,
                         double *restrict out, int rows) {
  for (int i = 0; i < rows; i++) {
    double offered = numbers[i], held = out[i];
    out[i] = taken[i] ? offered : held;
  }
}

/* Puts `choice` in the rows of `taken`. False unless all the choices so far have one numeric form.
 */
static bool blend(batch *rows, const vector *choice, const uint8_t *restrict taken,
                  double *restrict out, vector_form *form) {
  if (!(choice = vector_narrow(rows->arena, choice, rows->rows)) || !is_numeric(choice))
    return false;
  if (is_all_null(choice)) return true;
  if (*form != FORM_CODES && *form != choice->form) return false;
  *form = choice->form;
  take_numbers(choice->numbers, taken, out, rows->rows);
  return true;
}

/* coalesce(), iif() and CASE WHEN, where some choice has too many values for a dictionary. */
static const vector *choose(batch *rows, const node *n, const vector **inputs, const uint8_t *mask,
                            bool has_conditions) {
  int count = n->sql->arguments.count, present = 0, last_present = 0;
  bool has_numbers = false;
  for (int i = 0; i < count; i++) {
    has_numbers |= is_numeric(inputs[i]) && !is_all_null(inputs[i]);
    if (!is_all_null(inputs[i])) present++, last_present = i;
  }
  if (!has_conditions && present <= 1) return inputs[last_present];
  double *out = has_numbers ? new_numbers(rows) : nullptr;
  uint8_t *open = out ? mask_copy(rows, mask) : nullptr,
          *taken = open ? mask_copy(rows, mask) : nullptr;
  if (!taken) return nullptr;
  vector_form form = FORM_CODES;
  for (int i = 0; i < rows->rows; i++) out[i] = NAN;
  for (int i = 0; i < count; i++) {
    memcpy(taken, open, (size_t)rows->rows);
    if (has_conditions && i + 1 < count && !keep_truth(rows, inputs[i++], true, taken))
      return nullptr;
    if (!blend(rows, inputs[i], taken, out, &form)) return nullptr;
    if (i + 1 == count) break;
    for (int k = 0, end = has_conditions ? rows->rows : 0; k < end; k++) open[k] &= !taken[k];
    if (!has_conditions)
      keep_nulls(rows, &(vector){.form = FORM_REALS, .numbers = out}, true, open);
  }
  return vector_of_numbers(rows->arena, form == FORM_CODES ? FORM_INTEGERS : form, out, rows->rows);
}

const vector *compute(batch *rows, node *n, const vector **inputs, const uint8_t *mask) {
  const expr *e = n->sql;
  int count = e->arguments.count;
  if (e->query || !count) return nullptr;
  if (e->op == OP_PLUS || (is_cast_to(e, "REAL") && inputs[0]->form == FORM_REALS) ||
      (is_cast_to(e, "NUMERIC") && is_number_form(inputs[0])))
    return inputs[0];
  const vector *of_prose =
      inputs[0]->form == FORM_WORDS ? compute_prose(rows, n, inputs[0], mask) : nullptr;
  if (of_prose || failed(rows->arena->error)) return of_prose;
  if (e->op >= OP_ADD && e->op <= OP_REMAINDER)
    return is_numeric(inputs[0]) || is_numeric(inputs[1])
               ? binary(rows, e->op, inputs[0], inputs[1])
               : nullptr;
  if (is_call(e, "coalesce") || is_call(e, "ifnull")) return choose(rows, n, inputs, mask, false);
  if ((e->kind == EXPR_CASE && !e->has_operand) || is_call(e, "iif"))
    return choose(rows, n, inputs, mask, true);
  if (inputs[count - 1]->form == FORM_TIMES) return compute_time(rows, n, inputs, mask);
  return count == 1 ? of_one_number(rows, e, inputs[0]) : nullptr;
}
