/* The value of a node for each row of a batch. */
#include "index/plan.h"

enum { MOST_BATCH_BYTES = 64 << 20 };

uint8_t *mask_copy(batch *rows, const uint8_t *mask) {
  uint8_t *copy = arena_take(rows->arena, (size_t)rows->rows);
  return copy ? memcpy(copy, mask, (size_t)rows->rows) : nullptr;
}

static const vector *truth_values(batch *rows, node *n, const uint8_t *mask) {
  static const value TRUTHS[] = {
      {}, {VALUE_INTEGER, {.integer = 0}}, {VALUE_INTEGER, {.integer = 1}}};
  uint8_t *holds = mask_copy(rows, mask), *fails = mask_copy(rows, mask);
  uint16_t *codes = arena_take(rows->arena, (size_t)rows->rows * sizeof *codes);
  if (!holds || !fails || !codes || !restrict_to(rows, n, true, holds) ||
      !restrict_to(rows, n, false, fails))
    return nullptr;
  for (int i = 0; i < rows->rows; i++) codes[i] = (uint16_t)(2 * holds[i] + fails[i]);
  return vector_of_codes(rows->arena, codes, TRUTHS, COUNT_OF(TRUTHS));
}

const vector **evaluate_inputs(batch *rows, node *n, const uint8_t *mask) {
  const vector **inputs = ARENA_ARRAY(rows->arena, const vector *, n->sql->arguments.count);
  for (int i = 0; inputs && i < n->sql->arguments.count; i++)
    if (!(inputs[i] = evaluate(rows, n->inputs[i], mask))) return nullptr;
  return inputs;
}

const vector *evaluate_keys(batch *rows, node *n, const uint8_t *mask) {
  const vector *keys = vector_narrow(rows->arena, evaluate(rows, n, mask), rows->rows);
  return !keys || keys->form == FORM_INTEGERS ? keys : decline(rows->planner);
}

/* A test that is used as a value runs twice, so the work doubles with each one around it. All work
 * takes memory, and so one bound holds both. */
static bool may_go_on(batch *rows) {
  planner *p = rows->planner;
  return rows->arena == &p->work || ((arena_size(rows->arena) <= MOST_BATCH_BYTES || decline(p)) &&
                                     connection_tick(p->connection, &p->error));
}

const vector *evaluate(batch *rows, node *n, const uint8_t *mask) {
  if (n->kind == NODE_CONSTANT) return vector_of_constant(rows->arena, n->constant);
  if (n->kind == NODE_LEAF) return rows->leaves[n->leaf];
  if (!may_go_on(rows)) return nullptr;
  if (is_test(n)) return truth_values(rows, n, mask);
  if (n->kind == NODE_NUMBER) return evaluate_number(rows, n, mask);
  if (n->kind == NODE_LOOKUP) {
    const vector *keys = evaluate_keys(rows, n->inputs[0], mask);
    return keys ? key_table_gather(rows, n->table, keys, mask) : nullptr;
  }
  const vector **inputs = evaluate_inputs(rows, n, mask),
               *result = inputs ? compute(rows, n, inputs, mask) : nullptr;
  return result || failed(rows->arena->error) ? result : evaluate_in_sql(rows, n, inputs, mask);
}
