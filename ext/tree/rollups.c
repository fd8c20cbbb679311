/* The cumulative_* functions. All their calls in one statement share what has been read. */
#include <math.h>

#include "filter/filter.h"
#include "tree/cache.h"
#include "tree/source.h"
#include "tree/tree.h"

/* Data kept under a negative argument number belongs to the whole statement, whatever the
 * arguments are, and is dropped when that ends. SQLite's JSON functions cache in the same way. */
enum { STATEMENT_SLOT = -0x53504E54, MOST_TALLIES = 16 };

/* All that is cached of a trace. Each row is a span's row id and then the amounts that the tally
 * keeps; the last row is for the whole trace. */
typedef struct {
  uint32_t span_count;
  union {
    int64_t id;
    double amount;
  } cells[];
} trace_totals;

/* One way of reading traces, and the totals that it has given. */
typedef struct {
  trace_source source;
  trace_cache cache;
  unsigned kept;   /* a bit for each amount */
  text expression; /* of cumulative_sum() */
  arena compiled;  /* holds it and its SQL */
} tally;

typedef struct {
  tally tallies[MOST_TALLIES];
  unsigned sums_begun;
  arena memory; /* of the trace being read */
} statement_state;

static void tally_free(tally *t) {
  source_free(&t->source);
  cache_free(&t->cache);
  arena_free(&t->compiled);
}

static void release(void *pointer) {
  statement_state *state = pointer;
  for (int i = 0; i < MOST_TALLIES; i++) tally_free(&state->tallies[i]);
  arena_free(&state->memory);
  sqlite3_free(state);
}

static statement_state *state_of(sqlite3_context *context, error *e) {
  statement_state *state = sqlite3_get_auxdata(context, STATEMENT_SLOT);
  if (!state && (state = sqlite3_malloc(sizeof *state))) {
    sqlite3_set_auxdata(context, STATEMENT_SLOT, memset(state, 0, sizeof *state), release);
    state = sqlite3_get_auxdata(context, STATEMENT_SLOT);
  }
  if (state)
    state->memory.error = e;
  else
    error_no_memory(e);
  return state;
}

static size_t row_width(unsigned kept) {
  return 1 + (size_t)__builtin_popcount(kept);
}

static const trace_totals *read_totals(tally *t, int64_t trace, arena *scratch) {
  forest f;
  arena_reset(scratch);
  if (!source_read(&t->source, trace, NULL, scratch, &f)) return NULL;
  size_t bytes = sizeof(trace_totals) + (f.count + (size_t)1) * row_width(t->kept) * sizeof(double);
  trace_totals *totals = arena_take(&t->cache.memory, bytes);
  if (!totals) return NULL;
  totals->span_count = f.count;
  for (size_t i = 0, at = 0; i <= f.count; i++) {
    totals->cells[at++].id = f.nodes[i].id;
    for (int which = 0; which < AMOUNT_COUNT; which++)
      if (t->kept & 1 << which) totals->cells[at++].amount = f.nodes[i].amounts[which];
  }
  return cache_add(&t->cache, trace, totals, bytes);
}

/* NaN when the root or the amount is unknown, and on an error. */
static double total_below(tally *t, sqlite3_value *root, amount which, arena *scratch) {
  place at;
  const trace_totals *totals = NULL;
  if (source_find_root(&t->source, root, &at, scratch->error)) {
    totals = cache_find(&t->cache, t->source.connection, at.trace, scratch->error);
    if (!totals) totals = read_totals(t, at.trace, scratch);
  }
  source_rest(&t->source);
  if (!totals) return NAN;
  size_t width = row_width(t->kept);
  uint32_t row = totals->span_count;
  if (at.is_span) row = search_row_ids(totals->cells, width * sizeof(double), row, at.span);
  if (row == NO_NODE) return NAN;
  return totals->cells[row * width + row_width(t->kept & ((1u << which) - 1))].amount;
}

static void result_total(sqlite3_context *context, amount which, double total, const error *e) {
  if (failed(e))
    error_result(e, context);
  else if (isnan(total))
    sqlite3_result_null(context);
  else if (which >= AMOUNT_COST)
    sqlite3_result_double(context, total);
  else
    tree_result_count(total, context);
}

/* The first tally serves all the fixed amounts, and widens as each call first asks for its own. */
static void fixed_total(sqlite3_context *context, sqlite3_value *root, amount which,
                        unsigned need) {
  error e;
  error_clear(&e);
  double total = NAN;
  statement_state *state = state_of(context, &e);
  if (state) {
    tally *t = &state->tallies[0];
    if (!(t->kept & 1 << which)) {
      unsigned needs = t->source.needs | need, kept = t->kept | 1 << which;
      tally_free(t);
      *t = (tally){{.connection = sqlite3_user_data(context), .needs = needs}, .kept = kept};
    }
    total = total_below(t, root, which, &state->memory);
  }
  result_total(context, which, total, &e);
}

/* cumulative_errors(root) */
void cumulative_errors_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  fixed_total(context, arguments[0], AMOUNT_ERRORS, NEED_STATUS);
}

/* cumulative_tokens(root [, 'prompt' | 'completion' | 'total']) */
void cumulative_tokens_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  error e;
  error_clear(&e);
  int part = tree_choice(count > 1 ? arguments[1] : NULL, "cumulative_tokens: the kind of token",
                         "prompt completion total", &e);
  if (failed(&e))
    error_result(&e, context);
  else
    fixed_total(context, arguments[0], part < 0 ? AMOUNT_SPENT : AMOUNT_SPENT_PROMPT + part,
                NEED_SPENT);
}

/* cumulative_cost(root) */
void cumulative_cost_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  fixed_total(context, arguments[0], AMOUNT_COST, NEED_COST);
}

/* Each expression has a tally of its own. When they run out, the oldest makes way. */
static tally *tally_of_sum(statement_state *state, connection *c, text expression, error *e) {
  for (tally *t = state->tallies + 1; t < state->tallies + MOST_TALLIES; t++)
    if (t->expression.at && text_equal(t->expression, expression)) return t;
  tally *t = &state->tallies[1 + state->sums_begun++ % (MOST_TALLIES - 1)];
  tally_free(t);
  *t = (tally){{.connection = c, .needs = NEED_SUM}, .kept = 1 << AMOUNT_SUM, .compiled = {e}};
  t->source.sum_sql = filter_number_sql(c, &t->compiled, expression);
  if (t->source.sum_sql)
    t->expression = (text){arena_copy(&t->compiled, expression), expression.size};
  return t->expression.at ? t : NULL;
}

/* cumulative_sum(root, expression) */
void cumulative_sum_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  if (sqlite3_value_type(arguments[1]) == SQLITE_NULL) return;
  error e;
  error_clear(&e);
  text expression = text_of_argument(arguments[1]);
  if (!expression.at) return sqlite3_result_error_nomem(context);
  statement_state *state = state_of(context, &e);
  tally *t = state ? tally_of_sum(state, sqlite3_user_data(context), expression, &e) : NULL;
  result_total(context, AMOUNT_SUM,
               t ? total_below(t, arguments[0], AMOUNT_SUM, &state->memory) : NAN, &e);
}
