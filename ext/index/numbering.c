/* Gives the two sides of a join one number for each distinct key, so that it can run as a join of
 * integers. */
#include <math.h>

#include "base/timestamp.h"
#include "index/group_keys.h"

enum { MOST_PARTS_OF_A_KEY = 8, MOST_NUMBERING_BYTES = 48 << 20 };

struct numbering {
  numbering *next;
  group_keys known;
  affinity conversions[MOST_PARTS_OF_A_KEY]; /* the stronger of each part's two */
};

static expr *row_of(planner *p, numbering *shared, expr_list parts) {
  expr *row = expr_new(&p->work, EXPR_ROW, NO_OFFSET);
  if (row) row->pointer = shared, row->name = "numbered";
  for (int i = 0; i < parts.count; i++) row = expr_add(&p->work, row, parts.at[i]);
  return row;
}

bool number_keys(planner *p, expr_list left, expr_list right, expr **keys) {
  if (left.count > MOST_PARTS_OF_A_KEY) return decline(p);
  numbering *shared = ARENA_NEW(&p->work, numbering);
  if (!shared || !group_keys_start(p, &shared->known, (node_list){nullptr, left.count},
                                   (cell_coder){.only_compares = true, .kept = &p->work}))
    return false;
  shared->next = p->numberings, p->numberings = shared;
  for (int i = 0; i < left.count; i++) {
    affinity own = affinity_of_expr(left.at[i]), other = affinity_of_expr(right.at[i]);
    shared->conversions[i] = own > other ? own : other;
  }
  return (keys[0] = row_of(p, shared, left)) && (keys[1] = row_of(p, shared, right));
}

/* Whether SQLite compares each value as it is. */
static bool needs_no_conversion(const vector *v, affinity conversion) {
  if (conversion < AFFINITY_TEXT || v->form == FORM_TIMES) return true;
  if (is_numeric(v)) return conversion > AFFINITY_TEXT || v->lowest > v->highest;
  for (int i = 0; i < v->entry_count; i++) {
    value entry = v->entries[i];
    int64_t micros;
    if (conversion == AFFINITY_TEXT
            ? value_is_number(entry)
            : entry.type == VALUE_TEXT && !timestamp_parse_stored(entry.bytes, &micros))
      return false;
  }
  return true;
}

static size_t size_of_all(const planner *p) {
  size_t bytes = 0;
  for (const numbering *each = p->numberings; each; each = each->next)
    bytes += group_keys_size(&each->known);
  return bytes;
}

const vector *evaluate_number(batch *rows, node *n, const uint8_t *mask) {
  numbering *shared = n->sql->pointer;
  const vector **parts = evaluate_inputs(rows, n, mask);
  uint8_t *keyed = parts ? mask_copy(rows, mask) : nullptr;
  for (int i = 0; keyed && i < n->sql->arguments.count; i++) {
    if (!needs_no_conversion(parts[i], shared->conversions[i])) return decline(rows->planner);
    if (!keep_nulls(rows, parts[i], false, keyed)) return nullptr;
  }
  double *numbers = keyed ? new_numbers(rows) : nullptr;
  grouped_rows in;
  if (!numbers || !group_keys_assign_values(&shared->known, rows, parts, keyed, &in))
    return nullptr;
  if (size_of_all(rows->planner) > MOST_NUMBERING_BYTES) return decline(rows->planner);
  for (int i = 0; i < rows->rows; i++)
    numbers[i] = keyed[i] ? (double)in.groups[in.local.of_row[i]] : NAN;
  return vector_of_numbers(rows->arena, FORM_INTEGERS, numbers, rows->rows);
}

void numberings_free(planner *p) {
  for (; p->numberings; p->numberings = p->numberings->next) group_keys_free(&p->numberings->known);
}
