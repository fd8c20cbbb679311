/* Reads one relation. A row comes from its chunk, unless it has changed or needs a value that is
 * not stored; those come from the table. */
#include <math.h>

#include "index/fetch.h"

/* A batch of changed rows is read whole, and so can be kept, if one in this many is wanted. */
enum { ROWS_PER_WANTED = 16 };

typedef struct {
  planner *planner;
  relation *relation;
  sink *sink;
  arena memory;    /* for one batch */
  buffer deferred; /* row ids, as doubles */
  fetcher fetcher;
} scan;

static uint8_t *full_mask(batch *rows) {
  uint8_t *mask = arena_take(rows->arena, (size_t)rows->rows);
  return mask ? memset(mask, 1, (size_t)rows->rows) : nullptr;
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
  if (!ids || !distances || !unchanged || !unstored || !result) return nullptr;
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

static const vector *parent_rows(scan *s, batch *rows, const chunk *c, const vector *stored) {
  const vector *distances = vector_narrow(rows->arena, stored, c->rows),
               *ids = distances ? store_ids(&s->planner->store, c, true, rows->arena) : nullptr;
  double *parents = ids ? new_numbers(rows) : nullptr;
  if (!parents || !is_numeric(distances)) return decline(s->planner);
  for (int i = 0; i < c->rows; i++) {
    double row = i - distances->numbers[i];
    parents[i] = row >= 0 && row < c->rows ? ids->numbers[(int)row] : NAN;
  }
  vector *result =
      vector_with_bounds(rows->arena, FORM_INTEGERS, parents, ids->lowest, ids->highest, true);
  if (result) result->unstored = stored->unstored;
  return result;
}

static const vector *load_leaf(scan *s, batch *rows, const chunk *c, const leaf *l) {
  const chunk_column *column = l->kind == LEAF_UNSTORED ? nullptr : chunk_column_named(c, l->name);
  if (!column && l->other_paths.at) column = chunk_column_named(c, l->other_paths);
  bool is_stored = column && column->blob;
  const vector *stored =
      is_stored ? store_vector(&s->planner->store, c, column, true, rows->arena) : nullptr;
  if (stored && l->kind == LEAF_PARENT) return doubt_changed_parents(s, rows, c, stored);
  if (stored && l->kind == LEAF_PARENT_ROW)
    return parent_rows(s, rows, c, doubt_changed_parents(s, rows, c, stored));
  if (is_stored && (!stored || l->kind <= LEAF_PATH)) return stored;
  vector *same =
      vector_of_constant(rows->arena, l->kind == LEAF_IS_VALID ? integer_value(1) : NULL_VALUE);
  if (same) same->unstored = stored ? stored->unstored : full_mask(rows);
  return failed(rows->arena->error) ? nullptr : same;
}

/* Loads the leaves, and gives the rows of `mask` that any of them lacks; NULL if there are none. */
static uint8_t *load_leaves(scan *s, batch *rows, const chunk *c, uint64_t leaves,
                            const uint8_t *restrict mask) {
  uint8_t *restrict lacking = nullptr;
  for (leaves &= ~READS_OWNED; leaves; leaves &= leaves - 1) {
    int i = __builtin_ctzll(leaves);
    if (!rows->leaves[i] && !(rows->leaves[i] = load_leaf(s, rows, c, &s->relation->leaves[i])))
      return nullptr;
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
    if (lacking[i]) buffer_add(&s->deferred, &ids->numbers[i], sizeof(double));
  toggle(mask, lacking, rows->rows);
  return ids;
}

static bool scan_chunk(scan *s, const chunk *c, bool has_changes) {
  const relation *r = s->relation;
  batch rows = {.planner = s->planner, .arena = &s->memory, .rows = c->rows};
  uint8_t *mask = full_mask(&rows);
  const vector *ids =
      mask && has_changes ? store_ids(&s->planner->store, c, true, rows.arena) : nullptr;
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
    size_t deferred = s->deferred.size / sizeof(double);
    if (deferred > CHUNK_ROWS && deferred > rows_seen / 2) return decline(p);
  }
  return true;
}

static bool take_fetched(scan *s, batch *rows) {
  const relation *r = s->relation;
  uint8_t *mask = full_mask(rows);
  for (int i = 0; mask && i < r->conditions.count; i++)
    if (!restrict_to(rows, r->conditions.at[i], true, mask)) return false;
  return mask && (is_empty(mask, rows->rows) || s->sink->take(s->sink, rows, mask));
}

/* The rows with these ids; all of them in a table that has no index. */
static bool scan_table(scan *s, const double *ids, size_t count, const uint64_t *change_mark) {
  planner *p = s->planner;
  batch rows = {.planner = p, .arena = &s->memory};
  fetch_start(&s->fetcher, ids, count, change_mark);
  while (!failed(&p->error) && connection_tick(p->connection, &p->error) &&
         fetch_next(&s->fetcher, &rows) && take_fetched(s, &rows))
    arena_reset(&s->memory);
  arena_reset(&s->memory);
  return !failed(&p->error);
}

static bool scan_answer(scan *s) {
  planner *p = s->planner;
  batch rows = {.planner = p, .arena = &s->memory};
  for (int64_t first = 0; first < s->relation->answer->count; first += rows.rows) {
    if (!connection_tick(p->connection, &p->error) || !answer_read(s->relation, first, &rows) ||
        !take_fetched(s, &rows))
      return false;
    arena_reset(&s->memory);
  }
  return true;
}

/* A condition on the row id alone, as a join brings, rules rows out before they are read. */
static bool restrict_by_id(scan *s, const double *ids, int count, uint8_t *mask) {
  const relation *r = s->relation;
  batch rows = {.planner = s->planner, .arena = &s->memory, .rows = count};
  uint64_t known = READS_OWNED;
  for (int i = 0; i < r->leaf_count; i++) {
    if (!is_row_id(r->leaves[i].source_sql)) continue;
    if (!(rows.leaves[i] = vector_of_numbers(rows.arena, FORM_INTEGERS, ids, count))) return false;
    known |= UINT64_C(1) << i;
  }
  memset(mask, 1, (size_t)count);
  for (int i = 0; i < r->conditions.count; i++)
    if (!(r->conditions.at[i]->leaves & ~known) &&
        !restrict_to(&rows, r->conditions.at[i], true, mask))
      return false;
  return true;
}

static bool scan_changes(scan *s) {
  const table_index *t = s->relation->index;
  double *ids = arena_take(&s->planner->work, (size_t)t->changed_count * sizeof *ids);
  for (int i = 0; ids && i < t->changed_count; i++)
    if (fabs(ids[i] = (double)t->changed[i]) >= EXACT_LIMIT) return decline(s->planner);
  for (int first = 0; ids && first < t->changed_count; first += CHANGES_PER_BATCH) {
    int count = store_batch_size(t, first);
    uint8_t mask[CHANGES_PER_BATCH];
    if (!restrict_by_id(s, ids + first, count, mask)) return false;
    bool is_whole = t->change_marks && mask_count(mask, count) * ROWS_PER_WANTED >= count;
    if (is_whole &&
        !scan_table(s, ids + first, (size_t)count, &t->change_marks[first / CHANGES_PER_BATCH]))
      return false;
    for (int i = 0; !is_whole && i < count; i++)
      if (mask[i]) buffer_add(&s->deferred, &ids[first + i], sizeof *ids);
  }
  return ids;
}

static bool scan_deferred(scan *s) {
  if (s->deferred.failed) return error_no_memory(&s->planner->error);
  return !s->deferred.size ||
         scan_table(s, buffer_doubles(&s->deferred), s->deferred.size / sizeof(double), nullptr);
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
  scan s = {p, r, taker, .memory = {.error = &p->error}, .fetcher = {.planner = p, .relation = r}};
  order_conditions(r->conditions);
  bool ok = r->answer  ? scan_answer(&s)
            : r->index ? scan_chunks(&s) && scan_changes(&s) && scan_deferred(&s)
                       : scan_table(&s, nullptr, 0, nullptr);
  fetch_end(&s.fetcher);
  arena_free(&s.memory);
  buffer_free(&s.deferred);
  return ok;
}
