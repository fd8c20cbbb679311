#include "index/fetch.h"

#include "sql/print.h"

enum { FETCHED_ROWS = 4096, FETCHED_BYTES = 8 << 20 };

static bool prepare(fetcher *f) {
  planner *p = f->planner;
  const relation *r = f->relation;
  query *q = query_new(&p->work);
  select_core *core = q ? q->cores[0] : nullptr;
  source *ids = r->index ? values_source(p, &p->work, &f->ids) : nullptr;
  expr *id = values_column(&p->work, ids, 0, AFFINITY_NUMERIC);
  if (!core || failed(&p->error) ||
      !core_add_column(&p->work, core, expr_constant(&p->work, integer_value(1))) ||
      (ids && !source_list_add(&p->work, &core->from, ids)) ||
      !source_list_add(&p->work, &core->from, table_by_row_id(&p->work, r, id)))
    return false;
  for (int i = 0; i < r->leaf_count; i++)
    if (!core_add_column(&p->work, core, r->leaves[i].source_sql)) return false;
  printer printed = {.arena = &p->work, .stands_alone = true};
  print_query(&printed, q);
  f->cells = arena_take(&p->work, (size_t)r->leaf_count * FETCHED_ROWS * sizeof *f->cells);
  return (f->statement = prepare_printed(p, &printed)) && f->cells;
}

/* False if some leaf depends on more than its own row: on other rows, or on a parameter. */
static bool spell_leaves(fetcher *f) {
  const relation *r = f->relation;
  arena *a = &f->planner->work;
  if (f->spellings) return true;
  for (int i = 0; i < r->leaf_count; i++)
    if (r->leaves[i].kind >= LEAF_PARENT) return false;
  uint64_t *spellings = ARENA_ARRAY(a, uint64_t, r->leaf_count);
  for (int i = 0; spellings && i < r->leaf_count; i++) {
    printer printed = {.arena = a, .stands_alone = true};
    print_expr(&printed, r->leaves[i].source_sql);
    const char *sql = print_finish(&printed);
    if (!sql || printed.parameters.count) return false;
    spellings[i] = hash_bytes(r->leaves[i].kind == LEAF_COLUMN ? r->leaves[i].name : text_of(sql));
  }
  return (f->spellings = spellings);
}

static uint64_t key_of_leaf(const fetcher *f, int i) {
  uint64_t parts[] = {*f->change_mark, f->spellings[i]};
  return hash_bytes((text){(const char *)parts, sizeof parts});
}

/* The mark itself is the key of how many of the rows still exist. */
static bool find_kept(const fetcher *f, batch *rows) {
  chunk_pool *pool = f->planner->store.pool;
  const vector *count = chunk_pool_find(pool, *f->change_mark, 1);
  if (!count) return false;
  rows->rows = (int)count->entries[0].integer;
  for (int i = 0; rows->rows && i < f->relation->leaf_count; i++)
    if (!(rows->leaves[i] = chunk_pool_find(pool, key_of_leaf(f, i), rows->rows))) return false;
  return true;
}

static bool keep(const fetcher *f, const batch *rows) {
  index_store *store = &f->planner->store;
  const vector *count = vector_of_constant(rows->arena, integer_value(rows->rows));
  bool ok = count && store_keep(store, *f->change_mark, count, 1, rows->arena);
  for (int i = 0; ok && rows->rows && i < f->relation->leaf_count; i++)
    ok = store_keep(store, key_of_leaf(f, i), rows->leaves[i], rows->rows, rows->arena);
  return ok;
}

/* `cells` holds FETCHED_ROWS for each leaf in turn. */
static bool read_batch(fetcher *f, batch *rows) {
  planner *p = f->planner;
  int leaf_count = f->relation->leaf_count, count = 0;
  for (size_t bytes = 0; count < FETCHED_ROWS && bytes < FETCHED_BYTES &&
                         !(f->has_ended = !connection_step(p->connection, f->statement, &p->error));
       count++) {
    for (int i = 0; i < leaf_count; i++) {
      value cell = value_keep_argument(rows->arena, sqlite3_column_value(f->statement, i + 1));
      bytes += cell.type >= VALUE_TEXT ? cell.bytes.size : 0;
      f->cells[i * FETCHED_ROWS + count] = cell;
    }
  }
  rows->rows = count;
  for (int i = 0; count && i < leaf_count && !failed(&p->error); i++)
    rows->leaves[i] = vector_narrow(
        rows->arena, vector_of_values(rows->arena, f->cells + (size_t)i * FETCHED_ROWS, count),
        count);
  return !failed(&p->error);
}

void fetch_start(fetcher *f, const double *ids, size_t count, const uint64_t *change_mark) {
  if (f->statement) sqlite3_reset(f->statement);
  f->ids = (value_rows){.ids = ids, .width = 1, .count = (int64_t)count};
  f->change_mark = change_mark && spell_leaves(f) ? change_mark : nullptr;
  f->has_ended = false;
}

bool fetch_next(fetcher *f, batch *rows) {
  if (f->has_ended) return false;
  if (f->change_mark && (f->has_ended = find_kept(f, rows))) return rows->rows;
  if ((!f->statement && !prepare(f)) || !read_batch(f, rows) ||
      (f->change_mark && f->has_ended && !keep(f, rows)))
    return false;
  f->change_mark = nullptr; /* rows that take more than one batch are too long to keep */
  return rows->rows;
}

void fetch_end(fetcher *f) {
  sqlite3_finalize(f->statement);
}
