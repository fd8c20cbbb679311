/* Has SQLite work out an operation, once for each distinct combination of its inputs. So LIKE, the
 * date functions and all the rules of affinity are SQLite's own, and are not written again here. */

#include "index/plan.h"
#include "sql/print.h"

enum {
  MOST_REMEMBERED_BYTES = 4 << 20,
  LONGEST_REMEMBERED = 300,
  MOST_LONG_BYTES = 64 << 20,
  FEW_COMBINATIONS = 128
};

/* One statement that never ends: each step reads `cells` as they are then. */
struct evaluator {
  evaluator *next;
  sqlite3_stmt *statement;
  value_rows row;
  value cells[VALUES_WIDTH];
  int inputs[VALUES_WIDTH]; /* that each cell is for */
  intern_table seen;
  value *results;
  int result_count;
};

sqlite3_stmt *prepare_printed(planner *p, printer *printed) {
  const char *sql = print_finish(printed);
  sqlite3_stmt *fresh = nullptr, *statement = nullptr;
  if (sql) connection_prepare(p->connection, sql, &fresh, &p->error);
  print_adopt(printed, fresh, &statement);
  return statement;
}

static evaluator *start_evaluator(planner *p, const node *n) {
  arena *a = &p->work;
  evaluator *ev = ARENA_NEW(a, evaluator);
  expr *applied = expr_copy(a, n->sql);
  query *q = query_new(a);
  if (!ev || !applied || !q) return nullptr;
  ev->row = (value_rows){.cells = ev->cells, .count = -1};
  source *cells = values_source(p, a, &ev->row);
  applied->arguments = (expr_list){};
  for (int i = 0; i < n->sql->arguments.count; i++) {
    expr *given = see_through(argument(n->sql, i));
    if (!is_constant(given) || n->inputs[i]->kind != NODE_CONSTANT) {
      if (ev->row.width == VALUES_WIDTH) return decline(p);
      ev->inputs[ev->row.width] = i;
      given = values_column(a, cells, ev->row.width++, n->inputs[i]->affinity);
    }
    if (!expr_list_add(a, &applied->arguments, given)) return nullptr;
  }
  if (!core_add_column(a, q->cores[0], applied) || !source_list_add(a, &q->cores[0]->from, cells))
    return nullptr;
  printer printed = {.arena = a, .stands_alone = true};
  print_query(&printed, q);
  if (!(ev->statement = prepare_printed(p, &printed))) return nullptr;
  ev->next = p->evaluators;
  return p->evaluators = ev;
}

static value ask_sqlite(planner *p, evaluator *ev, arena *a) {
  if (!connection_step(p->connection, ev->statement, &p->error)) return decline(p), NULL_VALUE;
  return value_keep_argument(a, sqlite3_column_value(ev->statement, 0));
}

static value result_for_cells(batch *rows, evaluator *ev) {
  planner *p = rows->planner;
  size_t size = 0;
  for (int i = 0; i < ev->row.width; i++)
    size += ev->cells[i].type >= VALUE_TEXT ? ev->cells[i].bytes.size : 0;
  if (size > LONGEST_REMEMBERED || ev->seen.bytes.size > MOST_REMEMBERED_BYTES)
    return ask_sqlite(p, ev, rows->arena);
  p->key.size = 0;
  for (int i = 0; i < ev->row.width; i++) write_value_key(&p->key, ev->cells[i]);
  uint32_t number = p->key.failed ? INTERN_NONE : intern(&ev->seen, buffer_view(&p->key));
  if (number < (uint32_t)ev->result_count) return ev->results[number];
  value *result =
      number == INTERN_NONE ? nullptr : ARENA_PUSH(&p->work, ev->results, ev->result_count);
  return result ? *result = ask_sqlite(p, ev, &p->work) : (error_no_memory(&p->error), NULL_VALUE);
}

const vector *evaluate_in_sql(batch *rows, node *n, const vector **inputs, const uint8_t *mask) {
  planner *p = rows->planner;
  evaluator *ev = n->evaluator ? n->evaluator : (n->evaluator = start_evaluator(p, n));
  const vector *parts[VALUES_WIDTH];
  for (int i = 0; ev && i < ev->row.width; i++)
    if (!(parts[i] =
              vector_to_codes(rows->arena, inputs[ev->inputs[i]], mask, rows->rows, n->time_step)))
      return nullptr;
  combinations distinct;
  if (!ev) return nullptr;
  /* Trying every one of a few combinations is quicker than finding which occur. */
  int64_t possible = 1;
  for (int i = 0; i < ev->row.width && possible <= FEW_COMBINATIONS; i++)
    possible *= parts[i]->entry_count;
  bool tries_all = possible <= FEW_COMBINATIONS && rows->rows >= CHUNK_ROWS / 4;
  uint16_t *positions =
      tries_all ? nullptr : arena_take(rows->arena, (size_t)rows->rows * sizeof *positions);
  if ((!tries_all && !positions) ||
      !vector_combine(rows->arena, parts, ev->row.width, positions,
                      positions ? mask_positions(mask, rows->rows, positions) : 0, rows->rows,
                      &distinct))
    return nullptr;
  occurring present;
  value *results = ARENA_ARRAY(rows->arena, value, distinct.count);
  if (!results || !combinations_occurring(rows->arena, &distinct, &present)) return nullptr;
  for (int at = 0; at < present.count && !failed(&p->error); at++) {
    int i = present.numbers[at];
    for (int k = 0; k < ev->row.width; k++) ev->cells[k] = parts[k]->entries[present.codes[k][at]];
    results[i] = result_for_cells(rows, ev);
    if (results[i].type >= VALUE_TEXT && results[i].bytes.size > LONGEST_REMEMBERED &&
        (p->long_bytes += results[i].bytes.size) > MOST_LONG_BYTES)
      decline(p);
  }
  return failed(&p->error) ? nullptr
                           : vector_of_codes(rows->arena, distinct.of_row, results, distinct.count);
}

bool sqlite_confirms(planner *p, signed char *known, const char *test) {
  int64_t holds = 0;
  if (!*known && connection_read_integer(p->connection, test, &holds, &p->error))
    *known = holds ? 1 : -1;
  return *known > 0;
}

void evaluators_free(planner *p) {
  for (; p->evaluators; p->evaluators = p->evaluators->next) {
    sqlite3_finalize(p->evaluators->statement);
    intern_free(&p->evaluators->seen);
  }
}
