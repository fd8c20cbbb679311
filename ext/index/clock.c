/* Kernels that turn times into numbers. SQLite keeps milliseconds. Whether it rounds to them
 * depends on its version, and on an edge its floating point may fall either way. So it is asked
 * which it does, and about each time that lies on an edge. */
#include <math.h>

#include "index/plan.h"

static bool ask_about_edges(batch *rows, node *n, const vector **inputs, const uint8_t *on_edge,
                            double *out) {
  int last = n->sql->arguments.count == 2 ? 1 : 0;
  batch one = {.planner = rows->planner, .arena = rows->arena, .rows = 1};
  const vector *alone[2] = {inputs[0], nullptr};
  for (const uint8_t *edge = on_edge;
       (edge = memchr(edge, 1, (size_t)(on_edge + rows->rows - edge))); edge++) {
    int row = (int)(edge - on_edge);
    alone[last] = vector_of_constant(rows->arena, vector_at(rows->arena, inputs[last], row));
    const vector *asked =
        failed(rows->arena->error) ? nullptr : evaluate_in_sql(&one, n, alone, edge);
    if (!asked) return false;
    out[row] = value_as_real(value_to_number(vector_at(rows->arena, asked, 0)));
  }
  return true;
}

KERNEL void to_seconds(const double *restrict micros, double *restrict out, int rows) {
  for (int i = 0; i < rows; i++) out[i] = __builtin_floor(micros[i] / 1e6);
}

KERNEL void keep_last_milliseconds(const double *restrict micros, const double *restrict seconds,
                                   uint8_t *restrict mask, int rows) {
  for (int i = 0; i < rows; i++) mask[i] &= micros[i] - seconds[i] * 1e6 >= 999000;
}

static const vector *epoch_seconds(batch *rows, node *n, const vector **inputs,
                                   const uint8_t *mask) {
  planner *p = rows->planner;
  const vector *times = inputs[n->sql->arguments.count - 1];
  bool rounds = sqlite_confirms(p, &p->seconds_round,
                                "SELECT unixepoch('2001-09-09 01:46:39.999999') = 1000000000");
  double *out = new_numbers(rows);
  uint8_t *on_edge = rounds ? mask_copy(rows, mask) : nullptr;
  if (!out || failed(&p->error)) return nullptr;
  to_seconds(times->numbers, out, rows->rows);
  if (on_edge) keep_last_milliseconds(times->numbers, out, on_edge, rows->rows);
  if (on_edge && !ask_about_edges(rows, n, inputs, on_edge, out)) return nullptr;
  return vector_with_bounds(rows->arena, FORM_INTEGERS, out, floor(times->lowest / 1e6),
                            floor(times->highest / 1e6) + 1, times->has_null);
}

KERNEL void to_julian_days(const double *restrict micros, double shift, double *restrict out,
                           uint8_t *restrict on_edge, int rows) {
  const double epoch_ms = 210866760000000, ms_a_day = 86400000;
  for (int i = 0; i < rows; i++) {
    double ms = __builtin_floor((micros[i] + shift) / 1e3);
    on_edge[i] &= (ms * 1e3 == micros[i] + shift) |
                  (micros[i] - __builtin_floor(micros[i] / 1e6) * 1e6 >= 999000);
    out[i] = (ms + epoch_ms) / ms_a_day;
  }
}

static const vector *julian_days(batch *rows, node *n, const vector **inputs, const uint8_t *mask) {
  planner *p = rows->planner;
  bool rounds = sqlite_confirms(
      p, &p->millis_round,
      "SELECT julianday('2001-09-09 01:46:39.0007') > julianday('2001-09-09 01:46:39')");
  double *out = new_numbers(rows);
  uint8_t *on_edge = mask_copy(rows, mask);
  if (!out || !on_edge || failed(&p->error)) return nullptr;
  to_julian_days(inputs[0]->numbers, rounds ? 500 : 0, out, on_edge, rows->rows);
  return ask_about_edges(rows, n, inputs, on_edge, out)
             ? vector_of_numbers(rows->arena, FORM_REALS, out, rows->rows)
             : nullptr;
}

static const vector *difference_of_times(batch *rows, const vector *later, const vector *earlier,
                                         double unit) {
  double *out =
      later->form == FORM_TIMES && earlier->form == FORM_TIMES ? new_numbers(rows) : nullptr;
  for (int i = 0; out && i < rows->rows; i++)
    out[i] = (later->numbers[i] - earlier->numbers[i]) / unit;
  return out ? vector_of_numbers(rows->arena, FORM_REALS, out, rows->rows) : nullptr;
}

const vector *compute_time(batch *rows, node *n, const vector **inputs, const uint8_t *mask) {
  const expr *e = n->sql;
  int count = e->arguments.count;
  if (count == 2 && is_call(e, "spans_seconds"))
    return difference_of_times(rows, inputs[0], inputs[1], 1e6);
  if (count == 2 && is_call(e, "spans_latency_ms"))
    return difference_of_times(rows, inputs[1], inputs[0], 1e3);
  if ((count == 1 && is_call(e, "unixepoch")) || n->is_read_as_seconds)
    return epoch_seconds(rows, n, inputs, mask);
  return count == 1 && is_call(e, "julianday") && !n->time_step ? julian_days(rows, n, inputs, mask)
                                                                : nullptr;
}
