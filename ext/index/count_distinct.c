/* count(DISTINCT). Row ids and counts are bits in words, and any other value is remembered whole.
 */
#include "index/aggregate.h"

/* A group and 64 neighbouring integers. Rows tend to come back to their group's last word. */
typedef struct {
  int64_t first;
  uint32_t number; /* from 1 */
} word;

static bool find_word(planner *p, aggregate_state *state, uint32_t group, word *w) {
  char key[sizeof group + sizeof w->first];
  memcpy(key, &group, sizeof group);
  memcpy(key + sizeof group, &w->first, sizeof w->first);
  uint32_t known = state->words.count, number = intern(&state->words, (text){key, sizeof key});
  if (number == known) buffer_add(&state->bits, &(uint64_t){0}, sizeof(uint64_t));
  w->number = number + 1;
  return (number != INTERN_NONE && !state->bits.failed) || error_no_memory(&p->error);
}

static inline bool count_integer(planner *p, aggregate_state *state, uint32_t group,
                                 int64_t integer, word *last) {
  if (!last->number || last->first != (integer & ~INT64_C(63))) {
    last->first = integer & ~INT64_C(63);
    if (!find_word(p, state, group, last)) return false;
  }
  uint64_t *bits = (uint64_t *)(void *)state->bits.at + last->number - 1;
  tallies_of(state)[group].count += (int64_t)(~*bits >> (integer & 63) & 1);
  *bits |= UINT64_C(1) << (integer & 63);
  return true;
}

static bool count_integers(aggregate_state *state, batch *rows, const grouped_rows *in,
                           const vector *v) {
  word *last = ARENA_ARRAY(rows->arena, word, in->local.count);
  for (int i = 0, last_local = -1; last && i < in->count; i++) {
    int row = in->positions[i], local = in->local.of_row[row];
    if (local == last_local && v->numbers[row] == v->numbers[in->positions[i - 1]]) continue;
    last_local = local;
    if (!count_integer(rows->planner, state, in->groups[local], (int64_t)v->numbers[row],
                       &last[local]))
      return false;
  }
  return last;
}

static bool count_value(planner *p, aggregate_state *state, uint32_t group, value v, int times) {
  (void)times;
  v = unite_numbers(v);
  if (v.type == VALUE_INTEGER) return count_integer(p, state, group, v.integer, &(word){0});
  uint32_t known = state->seen.count;
  p->key.size = 0;
  buffer_add(&p->key, &group, sizeof group);
  write_value_key(&p->key, v);
  if (p->key.failed || intern(&state->seen, buffer_view(&p->key)) == INTERN_NONE)
    return error_no_memory(&p->error);
  tallies_of(state)[group].count += state->seen.count - known;
  return true;
}

bool count_distinct(aggregate_state *state, batch *rows, const grouped_rows *in, const vector *v) {
  return (v->form == FORM_INTEGERS ? count_integers(state, rows, in, v)
                                   : aggregate_entries(state, rows, in, v, count_value)) &&
         (3 * (state->seen.bytes.size + state->words.bytes.size + state->bits.size) <
              MOST_STATE_BYTES ||
          decline(rows->planner));
}
