/* Reads one relation. A row comes from its chunk, unless it has changed or needs a value that is
 * not stored; those come from the table. */
#include "index/plan.h"
#include "sql/print.h"

enum { FETCHED_ROWS = 4096, FETCHED_BYTES = 8 << 20 };

typedef struct {
  planner *planner;
  relation *relation;
  sink *sink;
  arena memory;    /* for one batch */
  buffer deferred; /* row ids */
} scan;

static uint8_t *full_mask(batch *rows) {
  uint8_t *mask = arena_take(rows->arena, (size_t)rows->rows);
  return mask ? memset(mask, 1, (size_t)rows->rows) : NULL;
}

/* A parent that has changed since may be gone. */
static const vector *doubt_changed_parents(scan *s, batch *rows, const chunk *c,
                                           const vector *stored) {
  const table_index *t = s->relation->index;
  if (store_is_unchanged(t, (int)(c - t->chunks))) return stored;
  const vector *ids = store_ids(&s->planner->store, c, true, rows->arena),
               *distances = vector_narrow(rows->arena, stored, c->rows);
  uint8_t *unchanged = full_mask(rows), *unstored = arena_take(rows->arena, (size_t)c->rows);
  vector *result = ARENA_NEW(rows->arena, vector);
  if (!ids || !distances || !unchanged || !unstored || !result) return NULL;
  if (!is_numeric(distances)) return decline(s->planner);
  store_mask_changed(t, ids, c->rows, unchanged);
  for (int i = 0; i < c->rows; i++) {
    double parent = i - distances->numbers[i];
    unstored[i] = parent >= 0 && parent < c->rows ? !unchanged[(int)parent]
                                                  : stored->unstored && stored->unstored[i];
  }
  *result = *distances;
  result->unstored = unstored;
  return result;
}

static const vector *load_leaf(scan *s, batch *rows, const chunk *c, const leaf *l) {
  const chunk_column *column = l->kind == LEAF_UNSTORED ? NULL : chunk_column_named(c, l->name);
  if (!column && l->other_paths.at) column = chunk_column_named(c, l->other_paths);
  bool is_stored = column && column->blob;
  const vector *stored =
      is_stored ? store_vector(&s->planner->store, c, column, true, rows->arena) : NULL;
  if (stored && l->kind == LEAF_PARENT) return doubt_changed_parents(s, rows, c, stored);
  if (is_stored && (!stored || l->kind != LEAF_INSIDE_PATH)) return stored;
  vector *nothing = vector_of_constant(rows->arena, NULL_VALUE);
  if (nothing) nothing->unstored = stored ? stored->unstored : full_mask(rows);
  return failed(rows->arena->error) ? NULL : nothing;
}

/* Loads the leaves, and gives the rows of `mask` that any of them lacks; NULL if there are none. */
static uint8_t *load_leaves(scan *s, batch *rows, const chunk *c, uint64_t leaves,
                            const uint8_t *restrict mask) {
  uint8_t *restrict lacking = NULL;
  for (leaves &= ~READS_OWNED; leaves; leaves &= leaves - 1) {
    int i = __builtin_ctzll(leaves);
    if (!rows->leaves[i] && !(rows->leaves[i] = load_leaf(s, rows, c, &s->relation->leaves[i])))
      return NULL;
    const uint8_t *restrict unstored = rows->leaves[i]->unstored;
    if (!unstored || (!lacking && !(lacking = ARENA_ARRAY(rows->arena, uint8_t, rows->rows))))
      continue;
    for (int row = 0, count = rows->rows; row < count; row++)
      lacking[row] |= unstored[row] & mask[row];
  }
  return lacking;
}

static void toggle(uint8_t *restrict mask, const uint8_t *restrict rows, int count) {
  for (int i = 0; rows && i < count; i++) mask[i] ^= rows[i];
}

static bool is_empty(const uint8_t *mask, int rows) {
  return !memchr(mask, 1, (size_t)rows);
}

static bool defer(scan *s, batch *rows, const chunk *c, uint8_t *lacking, uint8_t *mask) {
  if (!lacking || is_empty(lacking, rows->rows)) return !failed(rows->arena->error);
  const vector *ids = store_ids(&s->planner->store, c, true, rows->arena);
  for (int i = 0; ids && i < rows->rows; i++)
    if (lacking[i]) buffer_add(&s->deferred, &(int64_t){(int64_t)ids->numbers[i]}, sizeof(int64_t));
  toggle(mask, lacking, rows->rows);
  return ids;
}

static bool scan_chunk(scan *s, const chunk *c, bool has_changes) {
  const relation *r = s->relation;
  batch rows = {.planner = s->planner, .arena = &s->memory, .rows = c->rows};
  uint8_t *mask = full_mask(&rows);
  const vector *ids =
      mask && has_changes ? store_ids(&s->planner->store, c, true, rows.arena) : NULL;
  if (ids) store_mask_changed(r->index, ids, c->rows, mask);
  uint64_t leaves = s->sink->leaves;
  for (int i = 0; i < r->conditions.count && !failed(rows.arena->error); i++) {
    node *condition = r->conditions.at[i];
    /* A row that lacks a value passes for now, so that the other conditions may yet rule it out. */
    uint8_t *lacking = load_leaves(s, &rows, c, condition->leaves, mask);
    if (failed(rows.arena->error)) return false;
    toggle(mask, lacking, c->rows);
    if (!restrict_to(&rows, condition, true, mask)) return false;
    toggle(mask, lacking, c->rows);
    if (is_empty(mask, c->rows)) return true;
    leaves |= condition->leaves;
  }
  if (failed(rows.arena->error) ||
      !defer(s, &rows, c, load_leaves(s, &rows, c, leaves, mask), mask))
    return false;
  return is_empty(mask, c->rows) || s->sink->take(s->sink, &rows, mask);
}

static bool scan_chunks(scan *s) {
  planner *p = s->planner;
  const table_index *t = s->relation->index;
  size_t rows_seen = 0;
  for (int i = 0; i < t->chunk_count; i++, arena_reset(&s->memory)) {
    if (!connection_tick(p->connection, &p->error) ||
        (t->chunks[i].rows && !scan_chunk(s, &t->chunks[i], !store_is_unchanged(t, i))))
      return false;
    rows_seen += (size_t)t->chunks[i].rows;
    /* Reading most of a table by row id is slower than scanning it. */
    size_t deferred = s->deferred.size / sizeof(int64_t);
    if (deferred > CHUNK_ROWS && deferred > rows_seen / 2) return decline(p);
  }
  buffer_add(&s->deferred, t->changed, (size_t)t->changed_count * sizeof *t->changed);
  return !s->deferred.failed || error_no_memory(&p->error);
}

static sqlite3_stmt *prepare_fetch(scan *s) {
  const relation *r = s->relation;
  printer printed = {.arena = &s->planner->work, .stands_alone = true};
  buffer_string(&printed.out, "SELECT 1");
  for (int i = 0; i < r->leaf_count; i++) {
    buffer_string(&printed.out, ", ");
    print_expr(&printed, r->leaves[i].source_sql);
  }
  const char *label = r->source->label;
  buffer_format(&printed.out, " FROM main.\"%w\" AS \"%w\"", r->source->table->name, label);
  if (r->index) buffer_format(&printed.out, " WHERE \"%w\".id = :0", label);
  return prepare_printed(s->planner, &printed);
}

/* `cells` holds FETCHED_ROWS for each leaf in turn. */
static bool take_fetched(scan *s, const value *cells, int count) {
  const relation *r = s->relation;
  batch rows = {.planner = s->planner, .arena = &s->memory, .rows = count};
  for (int i = 0; i < r->leaf_count; i++)
    if (!(rows.leaves[i] = vector_narrow(
              rows.arena, vector_of_values(rows.arena, cells + (size_t)i * FETCHED_ROWS, count),
              count)))
      return false;
  uint8_t *mask = full_mask(&rows);
  for (int i = 0; mask && i < r->conditions.count; i++)
    if (!restrict_to(&rows, r->conditions.at[i], true, mask)) return false;
  return mask && (is_empty(mask, count) || s->sink->take(s->sink, &rows, mask));
}

/* Moves to the next row that is to be read from the table. `*next` counts the deferred ids. */
static bool fetch_row(scan *s, sqlite3_stmt *fetch, size_t *next) {
  connection *c = s->planner->connection;
  error *e = &s->planner->error;
  if (!s->relation->index) return connection_step(c, fetch, e);
  for (int place = sqlite3_bind_parameter_index(fetch, ":0");
       !failed(e) && *next < s->deferred.size / sizeof(int64_t);) {
    sqlite3_reset(fetch);
    sqlite3_bind_int64(fetch, place, ((const int64_t *)(const void *)s->deferred.at)[(*next)++]);
    if (connection_step(c, fetch, e)) return true;
  }
  return false;
}

static bool scan_table(scan *s) {
  planner *p = s->planner;
  int leaf_count = s->relation->leaf_count;
  sqlite3_stmt *fetch = prepare_fetch(s);
  value *cells = arena_take(&p->work, (size_t)leaf_count * FETCHED_ROWS * sizeof *cells);
  size_t next = 0;
  for (bool has_more = true;
       has_more && !failed(&p->error) && connection_tick(p->connection, &p->error);
       arena_reset(&s->memory)) {
    int count = 0;
    for (size_t bytes = 0;
         count < FETCHED_ROWS && bytes < FETCHED_BYTES && (has_more = fetch_row(s, fetch, &next));
         count++) {
      for (int i = 0; i < leaf_count; i++) {
        value cell;
        if (!value_of_column(fetch, i + 1, &cell)) error_no_memory(&p->error), cell = NULL_VALUE;
        bytes += cell.type >= VALUE_TEXT ? cell.bytes.size : 0;
        cells[i * FETCHED_ROWS + count] = keep_value(&s->memory, cell);
      }
    }
    if (count && !failed(&p->error)) take_fetched(s, cells, count);
  }
  sqlite3_finalize(fetch);
  return !failed(&p->error);
}

/* Conditions that run in C over a leaf go first, so the dearer ones see fewer rows. */
static int cost_of(const node *n) {
  if (n->kind != NODE_OPERATION) return n->kind <= NODE_LEAF ? 0 : 2 + cost_of(n->inputs[0]);
  int cost = is_comparison(n->sql->op) || n->sql->op == OP_AND || n->sql->op == OP_OR ||
                     n->sql->op == OP_NOT
                 ? 1
                 : 10;
  for (int i = 0; i < n->sql->arguments.count; i++) cost += cost_of(n->inputs[i]);
  return cost;
}

static void order_conditions(node_list conditions) {
  for (int i = 1; i < conditions.count && i < 32; i++) {
    for (int k = i; k && cost_of(conditions.at[k]) < cost_of(conditions.at[k - 1]); k--) {
      node *cheaper = conditions.at[k];
      conditions.at[k] = conditions.at[k - 1], conditions.at[k - 1] = cheaper;
    }
  }
}

bool relation_scan(planner *p, relation *r, sink *taker) {
  scan s = {p, r, taker, .memory = {.error = &p->error}};
  order_conditions(r->conditions);
  bool ok = r->index ? scan_chunks(&s) && (!s.deferred.size || scan_table(&s)) : scan_table(&s);
  arena_free(&s.memory);
  buffer_free(&s.deferred);
  return ok;
}
