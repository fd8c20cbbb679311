/* The candidates for a top N: the rows that the terms of ORDER BY cannot rule out. SQLite sorts
 * those. */
#include <math.h>

#include "base/quantile.h"
#include "index/ranking.h"

/* Another term is worth another scan if more than one row in this many is left. */
enum { ROWS_PER_TIE = 256, MOST_RANKINGS = 4 };

typedef struct {
  sink base;
  node *id;
  ranking rankings[MOST_RANKINGS];
  int tied;          /* the rows must tie in this many, and are ranked by the next */
  buffer ids, ranks; /* doubles */
  size_t limit, next_cut;
} contest;

KERNEL void keep_ranked(const double *restrict numbers, const ranking *r, double most,
                        uint8_t *restrict mask, int rows) {
  double sign = r->sign, least = r->threshold;
  uint8_t keeps_null = r->null_rank >= least && r->null_rank <= most;
  for (int i = 0; i < rows; i++)
    mask[i] &= ((numbers[i] * sign >= least) & (numbers[i] * sign <= most)) |
               ((numbers[i] != numbers[i]) & keeps_null);
}

/* Raises the threshold to the rank of the last row within the limit. Its equals stay. */
static bool cut(contest *c, arena *scratch) {
  size_t count = c->ranks.size / sizeof(double), kept = 0;
  if (count <= c->limit) return true;
  double *copy = arena_take(scratch, c->ranks.size), *ranks = buffer_doubles(&c->ranks),
         *ids = buffer_doubles(&c->ids);
  if (!copy) return false;
  ranking *r = &c->rankings[c->tied];
  r->threshold =
      least_rank_near(r, select_rank(memcpy(copy, ranks, c->ranks.size), count, count - c->limit));
  for (size_t i = 0; i < count; i++)
    ranks[kept] = ranks[i], ids[kept] = ids[i], kept += ranks[i] >= r->threshold;
  c->ranks.size = c->ids.size = kept * sizeof(double);
  c->next_cut = 2 * kept;
  return true;
}

static bool take_rows(sink *s, batch *rows, const uint8_t *mask) {
  contest *c = (contest *)s;
  uint8_t *leading = mask_copy(rows, mask);
  const vector *v = nullptr;
  ranking *r = &c->rankings[c->tied];
  for (ranking *each = c->rankings; each <= r; each++) {
    if (!leading || !(v = ranking_evaluate(rows, each, leading))) return false;
    if (!(v->has_null && each->null_rank >= each->threshold) &&
        (each->sign > 0 ? v->highest : -v->lowest) < each->threshold)
      return true;
    keep_ranked(v->numbers, each, each < r ? each->threshold : INFINITY, leading, rows->rows);
  }
  uint16_t *positions = arena_take(rows->arena, (size_t)rows->rows * sizeof *positions);
  if (!positions || !v) return false;
  int count = mask_positions(leading, rows->rows, positions);
  if (!count) return true;
  const vector *ids = evaluate_keys(rows, c->id, leading);
  if (!ids || !append_numbers(rows, &c->ids, ids->numbers, positions, count) ||
      !append_numbers(rows, &c->ranks, v->numbers, positions, count))
    return false;
  size_t held = c->ranks.size / sizeof(double);
  for (double *end = buffer_doubles(&c->ranks) + held, *rank = end - count; rank < end; rank++)
    *rank = rank_of(r, *rank);
  return held < c->next_cut || cut(c, rows->arena);
}

/* Adds to `found` the rows that the term puts within the limit, and then those tied for its last
 * places. Gives how many the first are, or -1. */
static int64_t run_contest(block *b, contest *c, order_term term, buffer *found) {
  ranking *r = &c->rankings[c->tied];
  c->ids.size = c->ranks.size = c->next_cut = 0;
  if (!ranking_start(b, term, r)) return -1;
  c->base.leaves |= r->value->leaves;
  if (!block_scan(b, &c->base) || !cut(c, &b->planner->work)) return -1;
  const double *ids = buffer_doubles(&c->ids), *ranks = buffer_doubles(&c->ranks);
  int64_t sure = 0;
  for (int ties = 0; ties < 2; ties++)
    for (size_t i = 0; i < c->ids.size / sizeof *ids; i++)
      if ((ranks[i] == r->threshold) == ties)
        buffer_add(found, &ids[i], sizeof *ids), sure += !ties;
  return sure;
}

bool select_leaders(block *b, node *id, top_rows top, buffer *found) {
  planner *p = b->planner;
  order_list order = top.order;
  contest c = {{id->leaves, take_rows}, id, .limit = (size_t)top.limit};
  int64_t sure = run_contest(b, &c, order.at[0], found);
  bool ok = sure >= 0;
  buffer next = {};
  while (sure >= 0 && !c.rankings[c.tied].is_rough && ++c.tied < order.count &&
         c.tied < MOST_RANKINGS &&
         c.ids.size / sizeof(double) > c.limit + (size_t)relation_size(b->root) / ROWS_PER_TIE) {
    size_t tied_bytes = c.ids.size - (size_t)sure * sizeof(double);
    c.limit -= (size_t)sure, next.size = 0;
    sure = run_contest(b, &c, order.at[c.tied], &next);
    if (sure < 0 || found->failed || next.failed) break;
    found->size -= tied_bytes;
    buffer_add(found, next.at, next.size);
  }
  if (found->failed || next.failed) error_no_memory(&p->error);
  buffer_free(&next);
  buffer_free(&c.ids);
  buffer_free(&c.ranks);
  return ok && recover(p);
}
