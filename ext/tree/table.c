/* spans_tree([root [, max_depth [, direction]]]) as a virtual table. */
#include "base/table.h"
#include "base/time_bounds.h"
#include "base/timestamp.h"
#include "catalog/policy.h"
#include "tree/totals.h"
#include "tree/tree.h"
#include "tree/walk.h"

typedef enum {
  COLUMN_ID,
  COLUMN_SPAN_ID,
  COLUMN_PARENT_ID,
  COLUMN_TRACE_ID,
  COLUMN_DEPTH,
  COLUMN_POSITION,
  COLUMN_NAME,
  COLUMN_KIND,
  COLUMN_STATUS,
  COLUMN_START,
  COLUMN_END,
  COLUMN_LATENCY,
  COLUMN_SELF,
  COLUMN_CHILD_COUNT,
  COLUMN_REPEAT_COUNT,
  COLUMN_IS_ORPHAN,
  COLUMN_IN_CYCLE,
  COLUMN_CRITICAL,
  COLUMN_ERRORS,
  COLUMN_PROMPT,
  COLUMN_COMPLETION,
  COLUMN_COUNT
} tree_column;

enum { ARGUMENT_ROOT, ARGUMENT_MAX_DEPTH, ARGUMENT_DIRECTION, ARGUMENT_COUNT };

#define BOTH_TIMES "start_time end_time"

static const struct {
  const char *name, *type;
  unsigned needs;
  const char *reveals; /* hiding one of these columns of spans hides this one too */
} COLUMNS[COLUMN_COUNT] = {
    {"id", "INTEGER", 0, nullptr},
    {"span_id", "TEXT", NEED_IDS, nullptr},
    {"parent_id", "TEXT", NEED_IDS, nullptr},
    {"trace_id", "TEXT", 0, nullptr},
    {"depth", "INTEGER", 0, nullptr},
    {"position", "INTEGER", 0, nullptr},
    {"name", "TEXT", NEED_NAME, nullptr},
    {"span_kind", "TEXT", NEED_KIND, nullptr},
    {"status_code", "TEXT", NEED_STATUS, nullptr},
    {"start_time", TIME_COLUMN_TYPE, NEED_START, nullptr},
    {"end_time", TIME_COLUMN_TYPE, NEED_END, nullptr},
    {"latency_ms", "REAL", NEED_TIMES, BOTH_TIMES},
    {"self_ms", "REAL", NEED_TIMES | NEED_SELF_TIME, BOTH_TIMES " latency_ms"},
    {"child_count", "INTEGER", 0, nullptr},
    {"repeat_count", "INTEGER", NEED_IDS | NEED_NAME | NEED_REPEATS, "name"},
    {"is_orphan", "INTEGER", 0, nullptr},
    {"in_cycle", "INTEGER", 0, nullptr},
    {"on_critical_path", "INTEGER", NEED_TIMES | NEED_CRITICAL_PATH, BOTH_TIMES},
    {"cumulative_error_count", "INTEGER", NEED_STATUS, "status_code"},
    {"cumulative_llm_token_count_prompt", "INTEGER", NEED_PROMPT, "llm_token_count_prompt"},
    {"cumulative_llm_token_count_completion", "INTEGER", NEED_COMPLETION,
     "llm_token_count_completion"},
};

typedef struct {
  sqlite3_vtab_cursor base;
  walk walk;
  uint64_t plan_number; /* that the walk's source serves */
  bool has_searched;    /* since it was opened */
  unsigned hidden;      /* a bit for each column that reads as NULL */
  value arguments[ARGUMENT_COUNT];
  arena argument_memory;
} tree_cursor;

typedef struct {
  function_table base;
  /* A correlated subquery opens a new cursor for each outer row, and then closes the last one,
   * which hands over its cache. */
  tree_cursor *heir;
} tree_table;

static int tree_connect(sqlite3 *db, void *aux, int, const char *const *, sqlite3_vtab **table,
                        char **) {
  buffer sql = {};
  buffer_string(&sql, "CREATE TABLE x(");
  for (int i = 0; i < COLUMN_COUNT; i++)
    buffer_format(&sql, "%s %s, ", COLUMNS[i].name, COLUMNS[i].type);
  buffer_string(&sql,
                "root" ARGUMENT_TYPE ", max_depth" ARGUMENT_TYPE ", direction" ARGUMENT_TYPE ")");
  int rc = table_connect(db, aux, buffer_terminate(&sql), sizeof(tree_table), table);
  buffer_free(&sql);
  return rc;
}

static void free_cursor(sqlite3_vtab_cursor *base) {
  tree_cursor *cursor = (tree_cursor *)base;
  walk_free(&cursor->walk);
  arena_free(&cursor->argument_memory);
  sqlite3_free(cursor);
}

/* A plan's number holds a bit for each argument given; above those, one more than the source_query
 * of an equality that is pushed down; and above that, a bit for each column used. */
enum { KEY_SHIFT = ARGUMENT_COUNT, KEY_MASK = 3, COLUMNS_SHIFT = KEY_SHIFT + 2 };

static int usable_equality(sqlite3_index_info *plan, int column) {
  for (int i = 0; i < plan->nConstraint; i++) {
    const struct sqlite3_index_constraint *constraint = &plan->aConstraint[i];
    if (constraint->usable && constraint->iColumn == column &&
        constraint->op == SQLITE_INDEX_CONSTRAINT_EQ &&
        same_name(sqlite3_vtab_collation(plan, i), "BINARY"))
      return i;
  }
  return -1;
}

static int tree_best_index(sqlite3_vtab *table, sqlite3_index_info *plan) {
  static const int KEYS[] = {[QUERY_SPAN_ROW] = COLUMN_ID,
                             [QUERY_SPAN_ID] = COLUMN_SPAN_ID,
                             [QUERY_TRACE_ID] = COLUMN_TRACE_ID};
  int given, claimed = table_claim_arguments(plan, COLUMN_COUNT, ARGUMENT_COUNT, &given);
  if (claimed < 0) return SQLITE_CONSTRAINT;
  plan->idxNum = given | (int)(plan->colUsed & ((1 << COLUMN_COUNT) - 1)) << COLUMNS_SHIFT;
  bool is_narrow = given & 1 << ARGUMENT_ROOT;
  plan->estimatedRows = is_narrow ? 25 : 1000000;
  for (int key = 0; !is_narrow && key < (int)COUNT_OF(KEYS); key++) {
    int constraint = usable_equality(plan, KEYS[key]);
    if (constraint < 0) continue;
    plan->aConstraintUsage[constraint].argvIndex = claimed + 1;
    plan->aConstraintUsage[constraint].omit = 1;
    plan->idxNum |= (key + 1) << KEY_SHIFT;
    plan->estimatedRows = key == QUERY_TRACE_ID ? 25 : 1;
    is_narrow = true;
  }
  /* SQLite takes any table without statistics for a million rows, so a join pushes its keys down
   * only if reading everything costs more than a million look-ups. */
  plan->estimatedCost = is_narrow ? 50.0 + (double)plan->estimatedRows : 1e12;
  buffer spelled = {};
  table_number_plan(table, &spelled);
  return table_set_plan(plan, &spelled);
}

static int tree_open(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor) {
  int rc = table_open(table, sizeof(tree_cursor), cursor);
  ((tree_table *)table)->heir = (tree_cursor *)*cursor;
  return rc;
}

static int tree_close(sqlite3_vtab_cursor *base) {
  tree_cursor *cursor = (tree_cursor *)base, *heir = ((tree_table *)base->pVtab)->heir;
  tree_table *table = (tree_table *)base->pVtab;
  cursor->has_searched = false;
  if (heir && heir != cursor) {
    source_rest(&cursor->walk.source);
    tree_cursor unused = *heir;
    *heir = *cursor, *cursor = unused;
  }
  walk_forget(&cursor->walk);
  table->heir = nullptr;
  return table_keep_cursor(base, free_cursor);
}

static bool is_hidden(connection *c, tree_column column) {
  if (column == COLUMN_TRACE_ID) return !can_read(c, "traces", "trace_id");
  text word;
  for (const char *rest = COLUMNS[column].reveals; next_word(&rest, &word);) {
    char name[40];
    sqlite3_snprintf(sizeof name, name, "%.*s", (int)word.size, word.at);
    if (policy_hides_column(c->policy, "spans", name)) return true;
  }
  return policy_hides_column(c->policy, "spans", COLUMNS[column].name);
}

/* Readies the cursor's source to read what the `used` columns need, and no more. */
static void choose_source(tree_cursor *cursor, unsigned used, uint64_t plan_number) {
  tree_table *table = (tree_table *)cursor->base.pVtab;
  connection *c = table->base.connection;
  if (table->heir == cursor) table->heir = nullptr;
  source_rest(&cursor->walk.source);
  /* An OR has a plan for each of its terms, and they use the same columns. */
  bool is_ready = cursor->has_searched || cursor->plan_number == plan_number;
  cursor->has_searched = true;
  if (is_ready) return;
  unsigned needs = 0;
  used |= 1 << COLUMN_START; /* for the order of siblings */
  cursor->hidden = 0;
  for (int i = 0; i < COLUMN_COUNT; i++) {
    if (!(used & 1 << i)) continue;
    if (c->policy && is_hidden(c, (tree_column)i))
      cursor->hidden |= 1 << i;
    else
      needs |= COLUMNS[i].needs;
  }
  walk_free(&cursor->walk);
  cursor->walk.source = (trace_source){.connection = c, .needs = needs};
  cursor->plan_number = plan_number;
}

static int64_t read_max_depth(value given, error *e) {
  if (given.type == VALUE_NULL) return INT64_MAX;
  value number = value_to_number(given);
  if (number.type == VALUE_REAL && number.real >= NO_NODE) return INT64_MAX;
  if (number.type == VALUE_REAL && number.real >= 0 && number.real == (uint32_t)number.real)
    return (int64_t)number.real;
  error_set(e, SQLITE_ERROR, "spans_tree: max_depth must be a whole number from 0 up");
  error_hint(e, "write spans_tree(root, max_depth, direction), with NULL for no limit");
  return 0;
}

/* `key` is the value of the equality that was pushed down, if any. */
static void start(tree_cursor *cursor, sqlite3_value *const *arguments, source_query by,
                  sqlite3_value *key, error *e) {
  enum { DESCENDANTS, ANCESTORS };
  walk *w = &cursor->walk;
  sqlite3_value *root = arguments[ARGUMENT_ROOT];
  int64_t max_depth = read_max_depth(cursor->arguments[ARGUMENT_MAX_DEPTH], e);
  bool climbs = tree_choice(arguments[ARGUMENT_DIRECTION], "spans_tree: direction",
                            "descendants ancestors", e) == ANCESTORS;
  place from = {};
  value wanted;
  if (key && !value_of_argument(key, &wanted)) error_no_memory(e);
  value named = cursor->arguments[ARGUMENT_ROOT];
  text id = !climbs && named.type == VALUE_TEXT ? named.bytes : NO_TEXT;
  if (failed(e) || walk_try_trace_id(w, id, max_depth, e)) return;
  if (failed(e) || (root && !source_find_root(&w->source, root, &from, e))) return;
  if (climbs && !from.is_span) {
    error_set(e, SQLITE_ERROR, "spans_tree: only a span has ancestors");
    error_hint(e, "write spans_tree(span_id, NULL, 'ancestors')");
  } else if (root) {
    walk_start(w, climbs ? WALK_ANCESTORS : WALK_SUBTREE, from, max_depth, e);
  } else if (!key) {
    walk_start(w, WALK_EVERY_TRACE, from, max_depth, e);
  } else if (source_find(&w->source, by, wanted, &from, e)) {
    walk_start(w, from.is_span ? WALK_ONE_SPAN : WALK_SUBTREE, from, max_depth, e);
  }
}

static int tree_filter(sqlite3_vtab_cursor *base, int plan, const char *spelled, int count,
                       sqlite3_value **values) {
  tree_cursor *cursor = (tree_cursor *)base;
  error e;
  error_clear(&e);
  cursor->walk.node = nullptr;
  choose_source(cursor, (unsigned)plan >> COLUMNS_SHIFT, table_plan_number(&spelled));
  cursor->argument_memory.error = &e;
  arena_reset(&cursor->argument_memory);
  sqlite3_value *arguments[ARGUMENT_COUNT];
  int taken = 0;
  for (int i = 0; i < ARGUMENT_COUNT; i++) {
    arguments[i] = plan & 1 << i ? values[taken++] : nullptr;
    cursor->arguments[i] =
        arguments[i] ? value_keep_argument(&cursor->argument_memory, arguments[i]) : NULL_VALUE;
  }
  source_query by = (source_query)((plan >> KEY_SHIFT & KEY_MASK) - 1);
  if (by != QUERY_TRACE_ID || !(cursor->hidden & 1 << COLUMN_TRACE_ID))
    start(cursor, arguments, by, taken < count ? values[taken] : nullptr, &e);
  return error_to_table(&e, base->pVtab);
}

static int tree_next(sqlite3_vtab_cursor *base) {
  walk *w = &((tree_cursor *)base)->walk;
  if (walk_next(w)) return SQLITE_OK;
  error e;
  error_clear(&e);
  walk_next_trace(w, &e);
  return error_to_table(&e, base->pVtab);
}

static int tree_eof(sqlite3_vtab_cursor *base) {
  return !((tree_cursor *)base)->walk.node;
}

static void result_text(text t, sqlite3_context *context) {
  if (t.at) sqlite3_result_text(context, t.at, (int)t.size, SQLITE_TRANSIENT);
}

static void result_time(int64_t micros, sqlite3_context *context) {
  if (micros == NO_TIME) return;
  char spelling[TIMESTAMP_SIZE + 1];
  timestamp_format(micros, spelling);
  result_text((text){spelling, TIMESTAMP_SIZE}, context);
}

static int result_trace_id(tree_cursor *cursor, sqlite3_context *context) {
  error e;
  error_clear(&e);
  result_text(walk_trace_id(&cursor->walk, &e), context);
  return error_to_table(&e, cursor->base.pVtab);
}

[[gnu::noinline]] static int result_other(tree_cursor *cursor, sqlite3_context *context,
                                          int column) {
  const walk *w = &cursor->walk;
  const span_node *node = w->node;
  switch (column) {
  case COLUMN_SPAN_ID: result_text(node->span_id, context); break;
  case COLUMN_PARENT_ID: result_text(node->parent_id, context); break;
  case COLUMN_TRACE_ID: return result_trace_id(cursor, context);
  case COLUMN_DEPTH: sqlite3_result_int64(context, w->depth); break;
  case COLUMN_POSITION: sqlite3_result_int64(context, w->position); break;
  case COLUMN_NAME: result_text(node->name, context); break;
  case COLUMN_KIND: result_text(node->kind, context); break;
  case COLUMN_STATUS: result_text(node->status, context); break;
  case COLUMN_START: result_time(node->start, context); break;
  case COLUMN_END: result_time(node->end, context); break;
  case COLUMN_LATENCY:
    if (node_is_timed(node))
      sqlite3_result_double(context, (double)(node->end - node->start) / 1e3);
    break;
  case COLUMN_SELF:
    if (node_is_timed(node)) sqlite3_result_double(context, (double)node->self_time / 1e3);
    break;
  case COLUMN_CHILD_COUNT: sqlite3_result_int64(context, node->child_count); break;
  case COLUMN_REPEAT_COUNT: sqlite3_result_int64(context, node->repeat_count); break;
  case COLUMN_IS_ORPHAN: sqlite3_result_int(context, node_is_orphan(node)); break;
  case COLUMN_IN_CYCLE: sqlite3_result_int(context, node->in_cycle); break;
  case COLUMN_CRITICAL: sqlite3_result_int(context, node->critical_from <= w->top); break;
  default: value_result(cursor->arguments[column - COLUMN_COUNT], context);
  }
  return SQLITE_OK;
}

/* The columns that are read for millions of rows skip the switch and its large frame. */
static int tree_column_value(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
  tree_cursor *cursor = (tree_cursor *)base;
  const span_node *node = cursor->walk.node;
  if (cursor->hidden & 1 << column) return SQLITE_OK;
  if (column >= COLUMN_ERRORS && column <= COLUMN_COMPLETION)
    total_result(node->amounts[AMOUNT_ERRORS + column - COLUMN_ERRORS], context);
  else if (column == COLUMN_ID)
    sqlite3_result_int64(context, node->id);
  else
    return result_other(cursor, context, column);
  return SQLITE_OK;
}

static int tree_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
  *rowid = ((tree_cursor *)base)->walk.node->id;
  return SQLITE_OK;
}

const sqlite3_module SPANS_TREE_MODULE = {
    .xConnect = tree_connect,
    .xBestIndex = tree_best_index,
    .xDisconnect = table_disconnect,
    .xOpen = tree_open,
    .xClose = tree_close,
    .xFilter = tree_filter,
    .xNext = tree_next,
    .xEof = tree_eof,
    .xColumn = tree_column_value,
    .xRowid = tree_rowid,
};
