/* Runs a block: each owned relation first, into arrays by row id, and then the root. */
#include <math.h>

#include "index/plan.h"

enum { MOST_UNINDEXED_ROWS = 50000 };

typedef struct {
  sink base;
  relation *relation;
  node *id;
} exporter;

static bool export_values(const relation *r, batch *rows, const uint8_t *mask, const vector *keys,
                          const uint16_t *positions, int count) {
  for (int i = 0; i < r->export_count; i++) {
    const vector *values = evaluate(rows, r->exports[i].value, mask);
    if (!values || !key_table_fill(rows, r->exports[i].table, keys, values, positions, count))
      return false;
  }
  return true;
}

/* Two rows with one key would repeat the owner's row, and that is left to SQLite. */
static bool export_by_key(sink *s, batch *rows, const uint8_t *mask) {
  const exporter *out = (exporter *)s;
  key_table *passing = out->relation->passing;
  const vector *keys = evaluate_keys(rows, out->id, mask);
  uint8_t *keyed = keys ? mask_copy(rows, mask) : nullptr;
  uint16_t *positions = arena_take(rows->arena, (size_t)rows->rows * sizeof *positions);
  if (!keyed || !positions || !keep_nulls(rows, keys, false, keyed)) return false;
  int count = mask_positions(keyed, rows->rows, positions);
  for (int i = 0; i < count; i++) {
    double place = keys->numbers[positions[i]] - (double)passing->base;
    if (!(place >= 0 && place < (double)passing->size) || passing->states[(int64_t)place]++)
      return decline(rows->planner);
  }
  return export_values(out->relation, rows, keyed, keys, positions, count);
}

static bool export_by_id(sink *s, batch *rows, const uint8_t *mask) {
  const exporter *out = (exporter *)s;
  const relation *r = out->relation;
  const vector *ids = evaluate_keys(rows, out->id, mask);
  key_table *passing = r->passing;
  if (!ids || !(ids->lowest >= (double)passing->base &&
                ids->highest < (double)(passing->base + passing->size)))
    return decline(rows->planner);
  uint16_t *positions = arena_take(rows->arena, (size_t)rows->rows * sizeof *positions);
  if (!positions) return false;
  bool is_dense = ids->is_sequence;
  int count = is_dense && !r->export_count ? 0 : mask_positions(mask, rows->rows, positions);
  if (is_dense)
    memcpy(passing->states + ((int64_t)ids->lowest - passing->base), mask, (size_t)rows->rows);
  for (int i = 0; !is_dense && i < count; i++)
    passing->states[(int64_t)ids->numbers[positions[i]] - passing->base] = 1;
  return export_values(r, rows, mask, ids, positions, count);
}

static bool scan_relation(block *b, relation *r, sink *taker);

static bool read_id_range(planner *p, const relation *r, double *lowest, double *highest) {
  const schema_table *table = r->source->table;
  const char *id = table->columns[table->rowid_column].name;
  sqlite3_stmt *range;
  const char *sql = arena_format(
      &p->work,
      "SELECT (SELECT min(\"%w\") FROM main.\"%w\"), (SELECT max(\"%w\") FROM main.\"%w\")", id,
      table->name, id, table->name);
  if (connection_prepare_trusted(p->connection, sql, &range, &p->error) &&
      connection_step_trusted(p->connection, range, &p->error))
    *lowest = sqlite3_column_double(range, 0), *highest = sqlite3_column_double(range, 1);
  sqlite3_finalize(range);
  return !failed(&p->error) && (*highest - *lowest < MOST_UNINDEXED_ROWS || decline(p));
}

/* A chunk may still hold rows that have since been deleted, and the table rows that it does not. */
static bool find_id_range(planner *p, const relation *r, double *lowest, double *highest) {
  const table_index *t = r->index;
  if (!t) return read_id_range(p, r, lowest, highest);
  int first = 0, last = t->chunk_count - 1;
  while (first < last && !t->chunks[first].rows) first++;
  while (first < last && !t->chunks[last].rows) last--;
  for (int i = 0; i < 2 && t->row_count; i++) {
    const vector *ids = store_ids(&p->store, &t->chunks[i ? last : first], true, &p->work);
    if (!ids) return false;
    *lowest = fmin(*lowest, ids->lowest), *highest = fmax(*highest, ids->highest);
  }
  if (t->changed_count)
    *lowest = fmin(*lowest, (double)t->changed[0]),
    *highest = fmax(*highest, (double)t->changed[t->changed_count - 1]);
  return true;
}

/* An owner with far fewer rows, such as annotations over spans, first says which rows it could
 * want. */
static bool narrow_to_wanted(planner *p, relation *r, node *id) {
  const relation *owner = r->owner;
  if (!r->index || !owner->index || owner->index->row_count * 2 > r->index->row_count ||
      r->key_node->leaves & READS_OWNED)
    return true;
  node *is_wanted = new_node(p, NODE_PRESENT, id);
  if (!is_wanted || !(is_wanted->table = collect_own_set(p, owner, r->key_node)) ||
      !add_test(p, r, is_wanted))
    return false;
  memmove(r->conditions.at + 1, r->conditions.at,
          (size_t)(r->conditions.count - 1) * sizeof *r->conditions.at);
  r->conditions.at[0] = is_wanted;
  return true;
}

static bool find_key_range(planner *p, const relation *r, node *key, double *lowest,
                           double *highest) {
  bool is_bounded = r->index || r->answer || read_id_range(p, r, lowest, highest);
  const key_table *keys = is_bounded ? collect_own_set(p, r, key) : nullptr;
  if (keys) *lowest = (double)keys->base, *highest = (double)(keys->base + keys->size - 1);
  return keys;
}

static bool export_relation(block *b, relation *r) {
  planner *p = b->planner;
  double lowest = INFINITY, highest = -INFINITY;
  bool by_id = is_row_id(r->own_key);
  exporter out = {
      {.take = by_id ? export_by_id : export_by_key}, r, compile_node(b, r, r->own_key)};
  if (!out.id || !narrow_to_wanted(p, r, out.id) ||
      !(by_id ? find_id_range(p, r, &lowest, &highest)
              : find_key_range(p, r, out.id, &lowest, &highest)) ||
      !key_table_start(p, r->passing, lowest, highest, false))
    return false;
  out.base.leaves = out.id->leaves;
  for (int i = 0; i < r->export_count; i++) {
    out.base.leaves |= r->exports[i].value->leaves;
    if (!key_table_start(p, r->exports[i].table, lowest, highest, true)) return false;
  }
  return scan_relation(b, r, &out.base);
}

static bool scan_relation(block *b, relation *r, sink *taker) {
  for (int i = 0; i < b->relation_count; i++)
    if (b->relations[i]->owner == r && !export_relation(b, b->relations[i])) return false;
  return relation_scan(b->planner, r, taker);
}

bool block_scan(block *b, sink *s) {
  return !failed(&b->planner->error) && scan_relation(b, b->root, s);
}
