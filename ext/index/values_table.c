/* spans_index_values: shows rows that are in memory to a statement of ours. Only C can pass it any.
 * Each cell appears once for each affinity, so that it compares as the expression it replaces
 * would. */
#include "base/table.h"
#include "index/plan.h"

/* By affinity; the one for none is the blob's column under a unary plus. */
static const char *const TYPES[] = {"blob", "blob", "text", "numeric", "real"};
enum { ARGUMENT_COLUMN = 4 * VALUES_WIDTH };

static const schema_table TABLE = {.name = VALUES_TABLE, .is_virtual = true, .rowid_column = -1};

typedef struct {
  sqlite3_vtab_cursor base;
  value_rows *rows;
  int64_t position;
} values_cursor;

source *values_source(planner *p, arena *a, value_rows *rows) {
  source *from = ARENA_NEW(a, source);
  expr *pointer = expr_parameter(a, ++p->parameter_count, NULL_VALUE);
  if (!from || !expr_list_add(a, &from->arguments, pointer)) return nullptr;
  pointer->pointer = rows;
  from->name = VALUES_TABLE, from->table = &TABLE, from->is_call = true;
  from->label = arena_format(a, "index:%d", p->parameter_count);
  from->columns = ARENA_ARRAY(a, source_column, from->column_count = ARGUMENT_COLUMN);
  return from->label && from->columns ? from : nullptr;
}

const value_rows *values_of_source(const source *from) {
  return from->table == &TABLE ? from->arguments.at[0]->pointer : nullptr;
}

static value values_at(const value_rows *rows, int64_t row, int slot, time_room *room) {
  if (rows->cells) return rows->cells[slot];
  if (rows->ids) row = (int64_t)rows->ids[row];
  return rows->columns ? cell_value(&rows->columns[slot], rows->columns[slot].cells[row], room)
                       : integer_value(row);
}

expr *values_column(arena *a, source *from, int slot, affinity kind) {
  int place = (kind == AFFINITY_NONE ? 0 : (int)kind - AFFINITY_BLOB) * VALUES_WIDTH + slot;
  const char *name = from ? arena_format(a, "%s:%d", TYPES[kind], slot) : nullptr;
  if (!name) return nullptr;
  from->columns[place] = (source_column){.name = name, .sql_name = name, .type = TYPES[kind]};
  expr *cell = expr_of_source(a, from, place);
  return kind == AFFINITY_NONE ? expr_unary(a, OP_PLUS, cell) : cell;
}

bool index_answer_ids(const query *q, index_ids *result) {
  const select_core *core = q->cores[0];
  const value_rows *rows = core->from.count == 1 ? values_of_source(core->from.at[0]) : nullptr;
  if (!rows || rows->columns || core->column_count > 1 || q->order.count || q->limit) return false;
  *result = (index_ids){rows->ids, rows->count};
  return true;
}

static int connect(sqlite3 *db, void *aux, int, const char *const *, sqlite3_vtab **table,
                   char **) {
  buffer declaration = {};
  buffer_string(&declaration, "CREATE TABLE x(");
  for (int i = 0; i < ARGUMENT_COLUMN; i++) {
    const char *type = TYPES[AFFINITY_BLOB + i / VALUES_WIDTH];
    buffer_format(&declaration, "\"%s:%d\" %s, ", type, i % VALUES_WIDTH, type);
  }
  buffer_string(&declaration, "\"rows:\" HIDDEN)");
  int rc = table_connect(db, aux, buffer_terminate(&declaration), sizeof(function_table), table);
  buffer_free(&declaration);
  return rc;
}

static int best_index(sqlite3_vtab *, sqlite3_index_info *plan) {
  plan->estimatedCost = 100;
  return table_claim_arguments(plan, ARGUMENT_COLUMN, 1, &plan->idxNum) == 1 ? SQLITE_OK
                                                                             : SQLITE_CONSTRAINT;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor) {
  return table_open(table, sizeof(values_cursor), cursor);
}

static int filter(sqlite3_vtab_cursor *base, int, const char *, int, sqlite3_value **arguments) {
  values_cursor *cursor = (values_cursor *)base;
  cursor->rows = sqlite3_value_pointer(arguments[0], BOUND_POINTER);
  cursor->position = 0;
  return SQLITE_OK;
}

static int next(sqlite3_vtab_cursor *base) {
  values_cursor *cursor = (values_cursor *)base;
  cursor->position += cursor->rows->count >= 0;
  return SQLITE_OK;
}

static int eof(sqlite3_vtab_cursor *base) {
  const values_cursor *cursor = (values_cursor *)base;
  return !cursor->rows || cursor->position == cursor->rows->count;
}

static int column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
  const values_cursor *cursor = (values_cursor *)base;
  const value_rows *rows = cursor->rows;
  time_room room;
  if (index < ARGUMENT_COLUMN && index % VALUES_WIDTH < rows->width)
    value_result(values_at(rows, cursor->position, index % VALUES_WIDTH, &room), context);
  return SQLITE_OK;
}

static int rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *result) {
  *result = ((values_cursor *)cursor)->position;
  return SQLITE_OK;
}

const sqlite3_module VALUES_MODULE = {.xConnect = connect,
                                      .xBestIndex = best_index,
                                      .xDisconnect = table_disconnect,
                                      .xOpen = open_cursor,
                                      .xClose = table_close,
                                      .xFilter = filter,
                                      .xNext = next,
                                      .xEof = eof,
                                      .xColumn = column,
                                      .xRowid = rowid};
