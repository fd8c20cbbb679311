/* The cumulative_* functions. All their calls in one statement share what has been read. */
#include <math.h>

#include "catalog/tables.h"
#include "filter/filter.h"
#include "index/maintain.h"
#include "tree/cache.h"
#include "tree/source.h"
#include "tree/totals.h"
#include "tree/tree.h"

enum {
  STATEMENT_SLOT = -0x53504E54,
  MOST_TALLIES = 16,
  FEWEST_READS_BEFORE_INDEX = 500,
  SPANS_PER_TRACE_READ = 200,
  SPANS_THAT_FIT = 2 << 20,
  MOST_MAPPED_IDS = 1 << 24
};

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
  unsigned kept; /* a bit for each amount */
  int64_t traces_read, lowest_id, id_count;
  /* From the column index: the trace of each span by its row id, as of `mapped_at`; 0 if unknown.
   */
  int32_t *trace_of;
  write_mark mapped_at;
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
  sqlite3_free(t->trace_of);
  arena_free(&t->compiled);
}

static void release(void *pointer) {
  statement_state *state = pointer;
  for (int i = 0; i < MOST_TALLIES; i++) tally_free(&state->tallies[i]);
  arena_free(&state->memory);
  sqlite3_free(state);
}

static statement_state *state_of(sqlite3_context *context, error *e) {
  statement_state *state =
      function_statement_state(context, STATEMENT_SLOT, sizeof *state, release);
  if (state)
    state->memory.error = e;
  else
    error_no_memory(e);
  return state;
}

static size_t row_width(unsigned kept) {
  return 1 + (size_t)__builtin_popcount(kept);
}

static const trace_totals *keep_totals(tally *t, forest f) {
  size_t bytes = sizeof(trace_totals) + (f.count + (size_t)1) * row_width(t->kept) * sizeof(double);
  trace_totals *totals = arena_take(&t->cache.memory, bytes);
  if (!totals) return nullptr;
  totals->span_count = f.count;
  for (size_t i = 0, at = 0; i <= f.count; i++) {
    totals->cells[at++].id = f.nodes[i].id;
    for (int which = 0; which < AMOUNT_COUNT; which++)
      if (t->kept & 1 << which) totals->cells[at++].amount = f.nodes[i].amounts[which];
  }
  return cache_add(&t->cache, f.trace, totals, bytes);
}

static bool start_map(tally *t, error *e) {
  size_t bytes = (size_t)t->id_count * sizeof *t->trace_of;
  if (t->id_count > MOST_MAPPED_IDS) return true;
  if (!t->trace_of && !(t->trace_of = sqlite3_malloc64(bytes))) return error_no_memory(e);
  memset(t->trace_of, 0, bytes);
  t->mapped_at = connection_write_mark(t->source.connection);
  return true;
}

/* Once a statement has spent on single traces about what the column index takes to fill the cache,
 * it fills it: with every trace, or, if they cannot all fit, with those that come after `trace`. */
static void read_ahead(tally *t, int64_t trace, arena *scratch) {
  error *e = scratch->error;
  connection *c = t->source.connection;
  if (++t->traces_read == FEWEST_READS_BEFORE_INDEX && !t->id_count && index_may_exist(c) &&
      connection_read_integer(c, "SELECT min(id) FROM main.spans", &t->lowest_id, e))
    connection_read_integer(c, SPAN_ID_RANGE_SQL, &t->id_count, e);
  bool fits = t->id_count <= SPANS_THAT_FIT;
  if (t->id_count < 1 || (fits && t->trace_of) || t->traces_read < FEWEST_READS_BEFORE_INDEX ||
      t->traces_read < (fits ? t->id_count : SPANS_THAT_FIT) / SPANS_PER_TRACE_READ)
    return;
  t->traces_read = 0;
  if (!source_use_index(&t->source, fits ? nullptr : &trace, e) || !start_map(t, e)) return;
  for (forest f; cache_stretch(&t->cache) && source_read_next(&t->source, scratch, &f);
       arena_reset(scratch)) {
    if (!cache_find(&t->cache, c, f.trace, e) && !keep_totals(t, f)) break;
    for (uint32_t i = 0; t->trace_of && f.trace == (int32_t)f.trace && i < f.count; i++) {
      uint64_t offset = (uint64_t)f.nodes[i].id - (uint64_t)t->lowest_id;
      if (offset < (uint64_t)t->id_count) t->trace_of[offset] = (int32_t)f.trace;
    }
  }
}

/* Spares the look-up of a span's row, which is most of what a call costs once its trace is cached.
 */
static const trace_totals *find_mapped(tally *t, sqlite3_value *root, place *at, error *e) {
  connection *c = t->source.connection;
  if (!t->trace_of || sqlite3_value_type(root) != SQLITE_INTEGER ||
      sqlite3_txn_state(c->db, "main") != SQLITE_TXN_READ ||
      !write_marks_equal(t->mapped_at, connection_write_mark(c)))
    return nullptr;
  uint64_t offset = (uint64_t)sqlite3_value_int64(root) - (uint64_t)t->lowest_id;
  *at = (place){offset < (uint64_t)t->id_count ? t->trace_of[offset] : 0, sqlite3_value_int64(root),
                true};
  return at->trace ? cache_find(&t->cache, c, at->trace, e) : nullptr;
}

static const trace_totals *read_totals(tally *t, int64_t trace, arena *scratch) {
  forest f;
  arena_reset(scratch);
  const trace_totals *totals =
      source_read(&t->source, trace, nullptr, scratch, &f) ? keep_totals(t, f) : nullptr;
  if (totals) read_ahead(t, trace, scratch);
  return failed(scratch->error) ? nullptr : totals;
}

/* NaN when the root or the amount is unknown, and on an error. */
static double total_below(tally *t, sqlite3_value *root, amount which, arena *scratch) {
  place at;
  const trace_totals *totals = find_mapped(t, root, &at, scratch->error);
  if (!totals && source_find_root(&t->source, root, &at, scratch->error)) {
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
    total_result(total, context);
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
void cumulative_errors_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  fixed_total(context, arguments[0], AMOUNT_ERRORS, NEED_STATUS);
}

/* cumulative_tokens(root [, 'prompt' | 'completion' | 'total']) */
void cumulative_tokens_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  error e;
  error_clear(&e);
  int part = tree_choice(count > 1 ? arguments[1] : nullptr, "cumulative_tokens: the kind of token",
                         "prompt completion total", &e);
  if (failed(&e))
    error_result(&e, context);
  else
    fixed_total(context, arguments[0], part < 0 ? AMOUNT_SPENT : AMOUNT_SPENT_PROMPT + part,
                NEED_SPENT);
}

/* cumulative_cost(root) */
void cumulative_cost_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  fixed_total(context, arguments[0], AMOUNT_COST, NEED_COST);
}

/* Each expression has a tally of its own. When they run out, the oldest makes way. */
static tally *tally_of_sum(statement_state *state, connection *c, text expression, error *e) {
  for (tally *t = state->tallies + 1; t < state->tallies + MOST_TALLIES; t++)
    if (t->expression.at && text_equal(t->expression, expression)) return t;
  tally *t = &state->tallies[1 + state->sums_begun++ % (MOST_TALLIES - 1)];
  tally_free(t);
  *t = (tally){
      {.connection = c, .needs = NEED_SUM}, .kept = 1 << AMOUNT_SUM, .compiled = {.error = e}};
  t->source.sum_sql = filter_number_sql(c, &t->compiled, expression);
  if (t->source.sum_sql)
    t->expression = (text){arena_copy(&t->compiled, expression), expression.size};
  return t->expression.at ? t : nullptr;
}

/* cumulative_sum(root, expression) */
void cumulative_sum_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  if (sqlite3_value_type(arguments[1]) == SQLITE_NULL) return;
  error e;
  error_clear(&e);
  text expression = text_of_argument(arguments[1]);
  if (!expression.at) return sqlite3_result_error_nomem(context);
  statement_state *state = state_of(context, &e);
  tally *t = state ? tally_of_sum(state, sqlite3_user_data(context), expression, &e) : nullptr;
  result_total(context, AMOUNT_SUM,
               t ? total_below(t, arguments[0], AMOUNT_SUM, &state->memory) : NAN, &e);
}
