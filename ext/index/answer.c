/* The groups that a block has made, as a relation. So the kernels apply its HAVING and its top N,
 * and answer a query around it, before SQLite has seen a row. */
#include "index/plan.h"

/* SQLite is done with fewer before they could be planned for. */
enum { FEWEST_GROUPS = 32 };

const value_rows *answer_of(const source *from) {
  const value_rows *rows = values_of_source(from);
  return rows && rows->columns && (rows->count >= FEWEST_GROUPS || rows->is_materialized) ? rows
                                                                                          : nullptr;
}

static const vector *read_places(batch *rows, int64_t first) {
  double *places = new_numbers(rows);
  for (int i = 0; places && i < rows->rows; i++) places[i] = (double)first + i;
  return vector_with_bounds(rows->arena, FORM_INTEGERS, places, (double)first,
                            (double)(first + rows->rows - 1), false);
}

static const vector *read_column(batch *rows, const value_rows *answer, int slot, int64_t first) {
  const cell_column *column = &answer->columns[slot];
  if (!answer->ids) return cells_to_vector(rows->arena, column, column->cells + first, rows->rows);
  double *cells = new_numbers(rows);
  for (int i = 0; cells && i < rows->rows; i++)
    cells[i] = column->cells[(int64_t)answer->ids[first + i]];
  return cells ? cells_to_vector(rows->arena, column, cells, rows->rows) : nullptr;
}

bool answer_read(const relation *r, int64_t first, batch *rows) {
  int64_t left = r->answer->count - first;
  rows->rows = left < CHUNK_ROWS ? (int)left : CHUNK_ROWS;
  for (int i = 0; i < r->leaf_count; i++) {
    const leaf *l = &r->leaves[i];
    rows->leaves[i] =
        l->kind == LEAF_PLACE ? read_places(rows, first)
        : l->kind == LEAF_COLUMN
            ? read_column(rows, r->answer, l->source_sql->column % VALUES_WIDTH, first)
            : decline(rows->planner);
    if (!rows->leaves[i]) return false;
  }
  return true;
}

value_rows answer_pick(const value_rows *answer, double *places, int64_t count) {
  value_rows picked = *answer;
  for (int64_t i = 0; answer->ids && i < count; i++) places[i] = answer->ids[(int64_t)places[i]];
  picked.ids = places, picked.count = count;
  return picked;
}

bool answer_thin(planner *p, select_core *core, top_rows top, value_rows *groups) {
  select_core alone = {.from = {core->from.at, 1}, .where = core->where};
  bool has_work = core->where || (is_top_n(top) && top.limit < groups->count);
  block b;
  value_rows kept;
  if (has_work && block_open(p, &alone, WHOLE_BLOCK, &b) && block_compile(&b) &&
      select_ids(&b, top, &kept))
    *groups = kept, core->where = nullptr;
  return recover(p);
}
