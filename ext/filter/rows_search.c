#include "filter/rows_search.h"

enum { TRIAL_ROWS = 1000, TRIAL_ROWS_PER_ROW = 50, SEARCH_PARAMETER = 1000 };

/* spans_inner_search(search [, id]), which only C can give a search. With an id, it gathers that
 * and is true when the statement should pause. Without, it counts a row against the trial. */
void search_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  rows_search *s = sqlite3_value_pointer(arguments[0], BOUND_POINTER);
  if (!s) return;
  if (count == 2) {
    s->ids[s->count++] = sqlite3_value_int64(arguments[1]);
    sqlite3_result_int(context, s->count == s->allowance);
  } else if (s->kind != SEARCH_ON_TRIAL || --s->allowance >= 0) {
    sqlite3_result_int(context, 1);
  } else {
    sqlite3_result_error(context, "the column index takes over", -1);
  }
}

static expr *own_pointer(rows_search *s) {
  expr *parameter = expr_parameter(&s->compiled, SEARCH_PARAMETER, NULL_VALUE);
  if (parameter) parameter->pointer = s;
  return parameter;
}

static bool prepare_plainly(rows_search *s, query *q) {
  return filter_prepare(s->connection, &s->printer, q, &s->statement);
}

/* The LIMIT keeps SQLite from moving the call in among the filter's own conditions. */
static bool prepare_gathering(rows_search *s) {
  arena *a = &s->compiled;
  query *outer = query_new(a), *inner = s->query.query;
  source *from = ARENA_NEW(a, source);
  if (!outer || !source_list_add(a, &outer->cores[0]->from, from) ||
      !core_add_column(a, outer->cores[0], expr_constant(a, integer_value(1))))
    return false;
  from->query = inner, from->alias = "found";
  inner->cores[0]->columns[0].alias = "id";
  inner->limit = expr_constant(a, integer_value(-1));
  outer->cores[0]->where =
      expr_add(a, expr_call(a, SEARCH_FUNCTION, own_pointer(s)), expr_column(a, "found", "id"));
  bool ok = !failed(a->error) && prepare_plainly(s, outer);
  inner->limit = nullptr;
  return ok;
}

static bool prepare_trial(rows_search *s) {
  arena *a = &s->compiled;
  select_core *core = s->query.query->cores[0];
  expr *filter = core->where;
  core->where = expr_binary(a, OP_AND, expr_call(a, SEARCH_FUNCTION, own_pointer(s)), filter);
  bool ok = core->where && prepare_plainly(s, s->query.query);
  core->where = filter;
  return ok;
}

static bool adopt_answer(void *search) {
  rows_search *s = search;
  bool has_ids = !s->repeated && index_answer_ids(s->query.query, &s->answer);
  if (!has_ids && !prepare_plainly(s, s->query.query)) return false;
  s->kind = has_ids ? SEARCH_ANSWERED : SEARCH_STEPS;
  return true;
}

static bool offer_to_index(rows_search *s, index_eagerness eagerness) {
  s->is_reusable = false;
  return filter_use_index(s->connection, &s->compiled, s->query.query, eagerness, adopt_answer, s);
}

static void begin(rows_search *s) {
  s->at = s->count = s->repeated = 0;
  s->given = 0;
  s->allowance = TRIAL_ROWS;
  s->has_ended = false;
}

bool search_prepare(rows_search *s, const rows_plan *plan) {
  query *q = s->query.query;
  s->printer = (printer){.arena = &s->compiled};
  begin(s);
  bool has_index = !plan->is_narrow && index_may_exist(s->connection);
  bool waits = has_index && index_can_wait(q);
  /* In the sandbox, the whole guarded statement is on trial already. */
  bool is_tried = waits && q->cores[0]->where && !s->connection->host;
  bool gathers = !plan->is_narrow && q->cores[0]->column_count == 1 && !q->limit && !q->order.count;
  s->kind = is_tried ? SEARCH_ON_TRIAL : gathers ? SEARCH_GATHERS : SEARCH_STEPS;
  s->is_reusable = is_tried  ? prepare_trial(s)
                   : gathers ? prepare_gathering(s)
                             : prepare_plainly(s, q);
  return s->is_reusable && (!has_index || waits || offer_to_index(s, INDEX_SURE_GAINS));
}

bool search_rewind(rows_search *s) {
  sqlite3_reset(s->statement);
  begin(s);
  return print_bind(&s->printer, s->statement);
}

/* Reads an eighth ahead, so that a caller who stops early has lost little. */
static bool gather(rows_search *s) {
  error *e = s->compiled.error;
  s->allowance = s->given / 8 < MOST_GATHERED ? s->given / 8 + 1 : MOST_GATHERED;
  if (!s->has_ended) s->has_ended = !connection_step(s->connection, s->statement, e);
  return !failed(e);
}

static bool take_answered(rows_search *s) {
  for (; s->count < MOST_GATHERED && s->given + s->count < s->answer.count; s->count++)
    s->ids[s->count] = (int64_t)s->answer.at[s->given + s->count];
  return true;
}

static bool was_given(const rows_search *s, int64_t id) {
  for (int i = 0; i < s->repeated; i++)
    if (s->ids[i] == id) return true;
  return false;
}

/* The statement starts again. Rows that tie may now come in another order, so the ones to skip are
 * known by their ids and not by their number. */
static bool end_trial(rows_search *s) {
  error_clear(s->compiled.error);
  sqlite3_reset(s->statement);
  s->kind = SEARCH_STEPS;
  s->repeated = s->count;
  return offer_to_index(s, INDEX_ANY_GAIN) && search_advance(s);
}

static bool step_on_trial(rows_search *s) {
  error *e = s->compiled.error;
  if (!connection_step(s->connection, s->statement, e))
    return s->allowance < 0 && e->rc == SQLITE_ERROR && end_trial(s);
  if (s->count < MOST_GATHERED) s->ids[s->count++] = search_row_id(s);
  s->allowance = s->count < MOST_GATHERED ? s->allowance + TRIAL_ROWS_PER_ROW : INT64_MAX;
  return true;
}

bool search_advance(rows_search *s) {
  if (s->kind == SEARCH_ON_TRIAL) return step_on_trial(s);
  if (s->kind == SEARCH_STEPS) {
    while (connection_step(s->connection, s->statement, s->compiled.error))
      if (!s->repeated || !was_given(s, search_row_id(s))) return true;
    return false;
  }
  s->given += s->count;
  s->at = s->count = 0;
  return (s->kind == SEARCH_GATHERS ? gather(s) : take_answered(s)) && s->count;
}

void search_forget(rows_search *s) {
  sqlite3_finalize(s->statement);
  s->statement = nullptr;
  s->is_reusable = false;
  arena_free(&s->compiled);
}
