/* What a filter table takes over from the host's query, and the statement that does it. */
#include "base/time_bounds.h"
#include "filter/rows_table.h"

int rows_column_count(grain g) {
  int count = 0;
  while (GRAINS[g].fields[count].flags & FIELD_IN_TABLE) count++;
  return count;
}

const char *rows_column_type(const field *f) {
  if (f->type == TYPE_TIME) return TIME_COLUMN_TYPE;
  if (f->type == TYPE_NUMBER)
    return strstr(f->name, "_ms") || strstr(f->name, "_cost") ? "REAL" : "INTEGER";
  return f->type == TYPE_TEXT && !(f->flags & (FIELD_FIRST_ROOT | FIELD_LAST_ROOT)) ? "TEXT" : "";
}

static operation operation_of(int constraint) {
  switch (constraint) {
  case SQLITE_INDEX_CONSTRAINT_EQ: return OP_EQ;
  case SQLITE_INDEX_CONSTRAINT_LT: return OP_LT;
  case SQLITE_INDEX_CONSTRAINT_LE: return OP_LE;
  case SQLITE_INDEX_CONSTRAINT_GT: return OP_GT;
  case SQLITE_INDEX_CONSTRAINT_GE: return OP_GE;
  default: return OP_NONE;
  }
}

/* About how many rows in a million pass the test; 0 if it is not one that we take over. */
static double rows_passing(grain g, const field *f, operation op, const char *collation) {
  if (f->type == TYPE_TIME)
    return !op || same_name(collation, "binary") ? 0 : op == OP_EQ ? 2 : 250000;
  if (!op || !same_name(collation, "binary")) return 0;
  if (same_name(f->name, "id")) return op == OP_EQ ? 1 : 250000;
  if (op != OP_EQ) return 0;
  if (same_name(f->name, GRAINS[g].own_id)) return 1;
  if (word_in(f->name, "trace_id trace_rowid parent_id project_session_rowid")) return 10;
  return word_in(f->name, "project project_rowid project_id span_kind status_code name") ? 200000
                                                                                         : 0;
}

static bool claim_tests(grain g, sqlite3_index_info *info, rows_plan *plan, int *claimed) {
  bool has_all = true;
  double rows = 1e6;
  for (int i = 0; i < info->nConstraint; i++) {
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
    if (constraint->op == SQLITE_INDEX_CONSTRAINT_LIMIT ||
        constraint->op == SQLITE_INDEX_CONSTRAINT_OFFSET || info->aConstraintUsage[i].argvIndex)
      continue;
    int column = constraint->iColumn < 0 ? 0 : constraint->iColumn;
    operation op = operation_of(constraint->op);
    bool is_candidate =
        constraint->usable && column < rows_column_count(g) && plan->test_count < MOST_PUSHED;
    double passing = is_candidate ? rows_passing(g, &GRAINS[g].fields[column], op,
                                                 sqlite3_vtab_collation(info, i))
                                  : 0;
    bool is_list = passing && sqlite3_vtab_in(info, i, -1);
    /* A search for each value of a list pays only when an index finds it. */
    if (!passing || (is_list && passing > 10)) {
      has_all = false;
      continue;
    }
    if (is_list && column == 0) sqlite3_vtab_in(info, i, 1);
    has_all &= !is_list;
    /* NOLINTNEXTLINE(*ArrayBound): only a candidate passes */
    plan->tests[plan->test_count++] = (pushed_test){column, op, is_list && column == 0};
    plan->is_narrow |= passing <= 10;
    info->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){
        ++*claimed, GRAINS[g].fields[column].type != TYPE_TEXT};
    rows *= passing / 1e6;
  }
  info->estimatedRows = rows < 1 ? 1 : (sqlite3_int64)rows;
  /* A test that no index answers still reads every row, and must not pass for a look-up in a join.
   */
  info->estimatedCost = plan->is_narrow ? 10 + rows : 1e6 + rows;
  return has_all;
}

static int find_constraint(const sqlite3_index_info *info, int op) {
  for (int i = 0; i < info->nConstraint; i++)
    if (info->aConstraint[i].op == op && info->aConstraint[i].usable) return i;
  return -1;
}

int rows_choose_plan(grain g, sqlite3_index_info *info, rows_plan *plan) {
  int columns = rows_column_count(g);
  int claimed = table_claim_arguments(info, columns, 2, &plan->given);
  if (claimed < 0) return SQLITE_CONSTRAINT;
  plan->columns_used = info->colUsed;
  bool has_all = claim_tests(g, info, plan, &claimed);
  int limit = has_all ? find_constraint(info, SQLITE_INDEX_CONSTRAINT_LIMIT) : -1;
  bool can_order = info->nOrderBy <= MOST_PUSHED;
  for (int i = 0; can_order && i < info->nOrderBy; i++)
    can_order = info->aOrderBy[i].iColumn < columns;
  int first = info->nOrderBy ? info->aOrderBy[0].iColumn : 0;
  /* Any other order means a sort, which is better done here only when a limit keeps it short. */
  if (!can_order ||
      (limit < 0 && first > 0 && !same_name(GRAINS[g].fields[first].name, "start_time")))
    return SQLITE_OK;
  plan->order_count = info->nOrderBy;
  for (int i = 0; i < plan->order_count; i++) {
    const struct sqlite3_index_orderby *wanted = &info->aOrderBy[i];
    plan->order[i].column = wanted->iColumn < 0 ? 0 : wanted->iColumn;
    plan->order[i].descending = wanted->desc;
  }
  info->orderByConsumed = 1;
  int offset = limit < 0 ? -1 : find_constraint(info, SQLITE_INDEX_CONSTRAINT_OFFSET);
  if ((plan->has_limit = limit >= 0)) info->aConstraintUsage[limit].argvIndex = ++claimed;
  if ((plan->has_offset = offset >= 0)) info->aConstraintUsage[offset].argvIndex = ++claimed;
  return SQLITE_OK;
}

typedef struct {
  compiler *compiler;
  const rows_plan *plan;
  rows_query *result;
  int parameter_count;
} builder;

static expr *new_parameter(builder *b, expr **kept) {
  return *kept = expr_parameter(b->compiler->arena, ++b->parameter_count, NULL_VALUE);
}

/* A field that the file lacks or the policy hides reads as NULL. */
static const char *readable_sql(compiler *c, const field *f) {
  const char *sql = field_sql(c->connection, c->arena, c->grain, f);
  return !sql || sql_is_readable(c->connection, GRAINS[c->grain].table, sql) ? sql : "NULL";
}

/* When the newest few rows are wanted, walking the index of start_time beats collecting a project.
 */
static bool goes_row_by_row(const rows_plan *plan) {
  return plan->is_narrow || (plan->has_limit && plan->order_count);
}

static expr *build_test(builder *b, int i) {
  compiler *c = b->compiler;
  pushed_test test = b->plan->tests[i];
  const field *f = &GRAINS[c->grain].fields[test.column];
  expr *holes[2] = {new_parameter(b, &b->result->tests[i][0]), nullptr};
  const char *sql = readable_sql(c, f);
  if (!sql || same_name(sql, "NULL")) return compile_template(c, sql, nullptr, nullptr);
  if (same_name(f->name, "project"))
    return filter_in_project(c, holes[0], goes_row_by_row(b->plan));
  if (test.is_list) {
    sql = "self.id IN (SELECT value FROM json_each(?1))";
  } else if (f->sql) {
    sql = "self.trace_rowid = (SELECT t.id FROM traces t WHERE t.trace_id = ?1)";
  } else if (f->type == TYPE_TIME && test.op == OP_EQ) {
    holes[1] = new_parameter(b, &b->result->tests[i][1]);
    sql = arena_format(c->arena, "%s BETWEEN ?1 AND ?2", sql);
  } else {
    sql = arena_format(c->arena, "%s %s ?1", sql, OPERATORS[test.op].spelling);
  }
  return compile_template(c, sql, nullptr, holes);
}

static bool is_used(const rows_plan *plan, int column) {
  return column == 0 || plan->columns_used >> column & 1;
}

/* Several totals over spans are worked out in one pass, by a join, rather than by a subquery each.
 */
static bool joins_spans(const builder *b) {
  compiler *c = b->compiler;
  int totals = 0;
  for (int i = 0; i < rows_column_count(c->grain); i++) {
    const field *f = &GRAINS[c->grain].fields[i];
    if (!is_used(b->plan, i) || f->over != OVER_SPANS) continue;
    const char *sql = readable_sql(c, f);
    if (!sql || same_name(sql, "NULL")) return false;
    totals++;
  }
  return totals > 1 && !b->plan->order_count;
}

static query *start_query(const builder *b, expr *condition, bool is_joined) {
  compiler *c = b->compiler;
  const grain_info *info = &GRAINS[c->grain];
  if (!is_joined) return filter_query(c->arena, c->grain, condition);
  expr *joined =
      compile_template(c,
                       arena_format(c->arena, "(SELECT 1 FROM %s %s WHERE ?1 GROUP BY self.id)",
                                    info->table, info->spans_join),
                       nullptr, &condition);
  if (joined) joined->query->cores[0]->column_count = 0;
  return joined ? joined->query : nullptr;
}

static bool add_columns(builder *b, query *q, bool is_joined) {
  compiler *c = b->compiler;
  for (int i = 0; i < rows_column_count(c->grain); i++) {
    const field *f = &GRAINS[c->grain].fields[i];
    b->result->places[i] = is_used(b->plan, i) ? q->cores[0]->column_count : -1;
    if (!is_used(b->plan, i)) continue;
    b->result->has_totals |= f->over || f->flags & (FIELD_FIRST_ROOT | FIELD_LAST_ROOT);
    bool is_inline = is_joined && f->over == OVER_SPANS;
    const char *sql = !i ? "self.id" : is_inline ? f->sql : readable_sql(c, f);
    /* The outer join has a row for a trace with no spans too. */
    if (is_inline && same_name(sql, "count(*)")) sql = "count(s.id)";
    if (!core_add_column(c->arena, q->cores[0], compile_template(c, sql, nullptr, nullptr)))
      return false;
  }
  for (int i = 0; i < b->plan->order_count; i++) {
    order_term *key = ARENA_PUSH(c->arena, q->order.at, q->order.count);
    if (!key || !(key->key = expr_constant(
                      c->arena, integer_value(b->result->places[b->plan->order[i].column] + 1))))
      return false;
    key->descending = b->plan->order[i].descending;
  }
  return !b->plan->has_limit || (q->limit = new_parameter(b, &b->result->limit));
}

bool rows_build_query(compiler *c, const rows_plan *plan, text filter, bool has_project,
                      rows_query *result) {
  builder b = {c, plan, result, 0};
  *result = (rows_query){};
  c->for_few_rows = plan->is_narrow;
  expr *condition = filter_condition(c, filter);
  for (int i = 0; condition && i < plan->test_count; i++)
    if (!(plan->skipped_tests >> i & 1))
      condition = expr_binary(c->arena, OP_AND, build_test(&b, i), condition);
  if (condition && has_project)
    condition = expr_binary(
        c->arena, OP_AND, condition,
        filter_in_project(c, new_parameter(&b, &result->project), goes_row_by_row(plan)));
  bool is_joined = joins_spans(&b);
  return condition && (result->query = start_query(&b, condition, is_joined)) &&
         add_columns(&b, result->query, is_joined);
}
