/* Kernels for functions of text that is kept as words. Each reads a distinct word once. */
#include <math.h>

#include "index/plan.h"
#include "sql/print.h"

static const vector *change_case(batch *rows, const vector *v, bool to_upper) {
  planner *p = rows->planner;
  /* Built with ICU, SQLite changes other letters too. */
  if (!sqlite_confirms(p, &p->case_is_ascii, "SELECT lower(char(201)) = char(201)")) return nullptr;
  vector *changed = ARENA_NEW(rows->arena, vector);
  value *entries = arena_take(rows->arena, (size_t)v->entry_count * sizeof *entries);
  if (!changed || !entries) return nullptr;
  char first = to_upper ? 'a' : 'A';
  for (int i = 0; i < v->entry_count; i++) {
    text word = v->entries[i].bytes;
    char *copy = arena_take(rows->arena, word.size);
    if (!copy) return nullptr;
    for (size_t k = 0; k < word.size; k++)
      copy[k] = (char)((uint8_t)(word.at[k] - first) < 26 ? word.at[k] ^ ('a' ^ 'A') : word.at[k]);
    entries[i] = text_value((text){copy, word.size});
  }
  *changed = *v;
  changed->entries = entries;
  return changed;
}

/* As length() counts them: a lead byte takes the continuation bytes after it. */
static uint32_t count_characters(text word) {
  uint32_t count = 0;
  for (size_t i = 0, has_lead = 0; i < word.size; i++) {
    uint8_t byte = (uint8_t)word.at[i];
    if (has_lead && (byte & 0xC0) == 0x80) continue;
    count++, has_lead = byte >= 0xC0;
  }
  return count;
}

static const vector *measure(batch *rows, const vector *v, const uint8_t *mask) {
  uint32_t *with_space = arena_take(rows->arena, (size_t)v->entry_count * sizeof *with_space);
  double *lengths = with_space ? new_numbers(rows) : nullptr;
  if (!lengths) return nullptr;
  for (int i = 0; i < v->entry_count; i++)
    with_space[i] = count_characters(v->entries[i].bytes) + 1;
  for (int i = 0; i < rows->rows; i++) {
    int64_t total = mask[i] ? words_total(v, i, with_space) : 0;
    lengths[i] = total ? (double)(total - 1) : NAN;
  }
  return vector_of_numbers(rows->arena, FORM_INTEGERS, lengths, rows->rows);
}

/* instr(), with 1 for any position. */
static const vector *find(batch *rows, const vector *v, text needle, const uint8_t *mask) {
  uint8_t *holding = mask_copy(rows, mask);
  double *found = holding ? new_numbers(rows) : nullptr;
  if (!found || !words_restrict(rows->arena, v, needle, FOLD_NONE, true, holding, rows->rows))
    return nullptr;
  for (int i = 0; i < rows->rows; i++) found[i] = words_are_null(v, i) ? NAN : (double)holding[i];
  return vector_of_numbers(rows->arena, FORM_INTEGERS, found, rows->rows);
}

const vector *compute_prose(batch *rows, const node *n, const vector *v, const uint8_t *mask) {
  const expr *e = n->sql;
  if (is_cast_to(e, "TEXT")) return v;
  if (is_call(e, "lower") || is_call(e, "upper")) return change_case(rows, v, is_call(e, "upper"));
  if (is_call(e, "length")) return measure(rows, v, mask);
  if (e->arguments.count != 2 || !is_text_node(n->inputs[1])) return nullptr;
  text second = n->inputs[1]->constant.bytes;
  if (is_call(e, "instr") && n->is_read_as_truth) return find(rows, v, second, mask);
  bool fills_nulls = (is_call(e, "coalesce") || is_call(e, "ifnull")) && !second.size;
  return fills_nulls ? words_fill_nulls(rows->arena, v, rows->rows) : nullptr;
}
