/* percentile(x, p) and median(x), as aggregates and as window functions. */
#include <math.h>
#include <stdlib.h>

#include "base/quantile.h"
#include "query/query.h"

/* For all the percentiles that are under way on a guarded connection. */
enum { MOST_HELD_BYTES = 192 << 20 };

typedef struct {
  buffer values;
  double percent;
  bool has_percent;
  bool is_sorted; /* from the first time that a window asks for a value */
} percentile;

static double *values_of(const percentile *state) {
  return (double *)state->values.at;
}
static size_t count_of(const percentile *state) {
  return state->values.size / sizeof(double);
}

static size_t place_for(const percentile *state, double number) {
  size_t low = 0, high = count_of(state);
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (values_of(state)[middle] < number)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static const char *check_arguments(percentile *state, int count, sqlite3_value **arguments) {
  int percent_type = count == 2 ? sqlite3_value_numeric_type(arguments[1]) : SQLITE_INTEGER;
  double percent = count == 2 ? sqlite3_value_double(arguments[1]) : 50;
  if ((percent_type != SQLITE_INTEGER && percent_type != SQLITE_FLOAT) || percent < 0 ||
      percent > 100)
    return "percentile(x, p) needs a p from 0 to 100";
  if (state->has_percent && percent != state->percent)
    return "percentile(x, p) needs the same p on every row";
  state->has_percent = true;
  state->percent = percent;
  int type = sqlite3_value_type(arguments[0]);
  if (type == SQLITE_TEXT || type == SQLITE_BLOB)
    return "a percentile needs numbers, and met text: use CAST(x AS REAL)";
  return isinf(sqlite3_value_double(arguments[0])) ? "a percentile needs finite numbers" : nullptr;
}

static void step(sqlite3_context *context, int count, sqlite3_value **arguments) {
  connection *c = sqlite3_user_data(context);
  percentile *state = sqlite3_aggregate_context(context, sizeof *state);
  if (!state) return sqlite3_result_error_nomem(context);
  const char *fault = check_arguments(state, count, arguments);
  if (fault) return sqlite3_result_error(context, fault, -1);
  if (sqlite3_value_type(arguments[0]) == SQLITE_NULL) return;
  if (c->policy && c->held_bytes > MOST_HELD_BYTES) return sqlite3_result_error_toobig(context);
  double number = sqlite3_value_double(arguments[0]);
  size_t place = state->is_sorted ? place_for(state, number) : count_of(state);
  if (!buffer_reserve(&state->values, sizeof number)) return sqlite3_result_error_nomem(context);
  memmove(values_of(state) + place + 1, values_of(state) + place,
          (count_of(state) - place) * sizeof number);
  values_of(state)[place] = number;
  state->values.size += sizeof number;
  c->held_bytes += sizeof number;
}

static int by_value(const void *a, const void *b) {
  double left = *(const double *)a, right = *(const double *)b;
  return (left > right) - (left < right);
}

static percentile *sorted_state(sqlite3_context *context) {
  percentile *state = sqlite3_aggregate_context(context, 0);
  if (!state || !count_of(state)) return nullptr;
  if (!state->is_sorted) qsort(values_of(state), count_of(state), sizeof(double), by_value);
  state->is_sorted = true;
  return state;
}

static void inverse(sqlite3_context *context, int, sqlite3_value **arguments) {
  percentile *state = sorted_state(context);
  size_t place = state ? place_for(state, sqlite3_value_double(arguments[0])) : 0;
  if (!state || place == count_of(state) || sqlite3_value_type(arguments[0]) == SQLITE_NULL) return;
  state->values.size -= sizeof(double);
  memmove(values_of(state) + place, values_of(state) + place + 1,
          (count_of(state) - place) * sizeof(double));
  ((connection *)sqlite3_user_data(context))->held_bytes -= sizeof(double);
}

static void report(sqlite3_context *context, percentile *state) {
  if (state && count_of(state))
    sqlite3_result_double(context, value_at_place(values_of(state), count_of(state),
                                                  percentile_place(count_of(state), state->percent),
                                                  state->is_sorted));
}

static void current(sqlite3_context *context) {
  report(context, sorted_state(context));
}

static void final(sqlite3_context *context) {
  percentile *state = sqlite3_aggregate_context(context, 0);
  report(context, state);
  if (!state) return;
  ((connection *)sqlite3_user_data(context))->held_bytes -= state->values.size;
  buffer_free(&state->values);
}

int query_register_percentiles(connection *c, bool replace) {
  static const struct {
    const char *name, *probe;
    int count;
  } FUNCTIONS[] = {{"percentile", "SELECT percentile(1, 1)", 2}, {"median", "SELECT median(1)", 1}};
  for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
    sqlite3_stmt *probe = nullptr;
    int rc =
        replace ? SQLITE_ERROR : sqlite3_prepare_v2(c->db, FUNCTIONS[i].probe, -1, &probe, nullptr);
    bool is_absent =
        replace || (rc == SQLITE_ERROR && strncmp(sqlite3_errmsg(c->db), "no such", 7) == 0);
    sqlite3_finalize(probe);
    if (rc == SQLITE_NOMEM) return rc;
    if (!is_absent) continue;
    c->references++;
    rc = sqlite3_create_window_function(c->db, FUNCTIONS[i].name, FUNCTIONS[i].count,
                                        SQLITE_UTF8 | PURE_FUNCTION, c, step, final, current,
                                        inverse, connection_release);
    if (rc != SQLITE_OK) return rc;
  }
  return SQLITE_OK;
}
