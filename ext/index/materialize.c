/* Has SQLite run a small subquery, such as the top five models or a row of settings, so that the
 * kernels can join its rows. */
#include "index/plan.h"
#include "sql/print.h"

enum { MOST_ROWS = 50000, MOST_BYTES = 8 << 20, MOST_MATERIALIZATIONS = 16 };

const value_rows *materialized_rows(const source *from) {
  const select_core *core = from->equivalent ? from->equivalent->cores[0] : nullptr;
  const value_rows *rows = core && core->from.count ? values_of_source(core->from.at[0]) : nullptr;
  return rows && rows->is_materialized ? rows : nullptr;
}

static bool has_no_collation(walker *, expr *e) {
  return e->kind != EXPR_COLLATE;
}

/* In a compound, or in VALUES with a CAST, a column's affinity is up to SQLite's plan. */
static bool has_plain_columns(const query *q) {
  const select_core *core = q->cores[0];
  bool is_plain = q->core_count == 1 && core->column_count <= VALUES_WIDTH;
  for (int i = 0; is_plain && i < core->column_count; i++)
    is_plain = walk_expr(&(walker){.after = has_no_collation}, core->columns[i].value);
  for (int i = 0; is_plain && i < core->rows.count; i++)
    for (int k = 0; k < core->rows.at[i]->arguments.count; k++)
      is_plain &= is_constant(argument(core->rows.at[i], k));
  return is_plain;
}

static bool is_quick(const select_core *core) {
  const schema_table *table = core->from.count == 1 ? core->from.at[0]->table : nullptr;
  return core->is_answered || !core->from.count ||
         (table && table->known && same_name(table->name, "projects") &&
          !table_has_collation(table));
}

static bool read_rows(planner *p, sqlite3_stmt *statement, cell_column *columns, value_rows *rows) {
  cell_coder *coders = ARENA_ARRAY(&p->work, cell_coder, rows->width);
  buffer cells[VALUES_WIDTH] = {};
  if (!coders) return false;
  for (int i = 0; i < rows->width; i++) coders[i].kept = p->tree;
  while (!failed(&p->error) && connection_step(p->connection, statement, &p->error)) {
    size_t bytes = 0;
    for (int i = 0; i < rows->width; i++) {
      value read = NULL_VALUE;
      double cell = value_of_column(statement, i, &read) ? cell_of_value(&coders[i], read)
                                                         : (error_no_memory(&p->error), 0);
      buffer_add(&cells[i], &cell, sizeof cell);
      bytes += coder_size(&coders[i]) + cells[i].size;
    }
    if (++rows->count > MOST_ROWS || bytes > MOST_BYTES) decline(p);
  }
  for (int i = 0; i < rows->width; i++) {
    if (cells[i].failed) error_no_memory(&p->error);
    columns[i] = coders[i].column;
    if (!failed(&p->error)) columns[i].cells = arena_take_over(p->tree, &cells[i]);
    buffer_free(&cells[i]);
    coder_free(&coders[i]);
  }
  return !failed(&p->error);
}

static value_rows *run(planner *p, const query *q) {
  int width = q->cores[0]->column_count;
  value_rows *rows = ARENA_NEW(p->tree, value_rows);
  cell_column *columns = rows ? ARENA_ARRAY(p->tree, cell_column, width) : nullptr;
  if (!columns) return nullptr;
  *rows = (value_rows){.columns = columns, .width = width, .is_materialized = true};
  printer printed = {.arena = &p->work, .stands_alone = true};
  print_query(&printed, q);
  sqlite3_stmt *statement = prepare_printed(p, &printed);
  bool is_read = statement && read_rows(p, statement, columns, rows);
  sqlite3_finalize(statement);
  return is_read ? rows : nullptr;
}

const value_rows *materialize(planner *p, source *from) {
  query *q = query_of_source(from);
  expr whole = {.kind = EXPR_SUBQUERY, .query = q};
  if (!q || failed(&p->error) || !has_plain_columns(q) || !is_repeatable(&whole) ||
      relations_in(&(block){.planner = p}, &whole))
    return nullptr;
  /* Plain SQL goes first, in case those few rows lead it straight to the answer. */
  if (p->eagerness == INDEX_SURE_GAINS && !p->depth) return p->has_passed_over = true, nullptr;
  if (!is_quick(q->cores[0]) || ++p->materializations > MOST_MATERIALIZATIONS) return nullptr;
  value_rows *rows = run(p, q);
  source *values = rows ? values_source(p, p->tree, rows) : nullptr;
  query *reader = values ? query_new(p->tree) : nullptr;
  if (!reader || !source_list_add(p->tree, &reader->cores[0]->from, values)) return nullptr;
  for (int i = 0; i < rows->width; i++) {
    expr *cell = values_column(p->tree, values, i, affinity_of_expr(q->cores[0]->columns[i].value));
    if (!cell || !core_add_column(p->tree, reader->cores[0], cell)) return nullptr;
  }
  from->equivalent = reader;
  return rows;
}
