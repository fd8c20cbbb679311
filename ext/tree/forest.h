/* One trace in memory: its spans linked into trees, put in order, and added up. Nothing here knows
 * where spans come from. A source calls forest_add() for each, then forest_finish(). */
#ifndef TREE_FOREST_H
#define TREE_FOREST_H

#include "base/arena.h"
#include "base/connection.h"

/* What a caller will look at. Everything else is neither read nor computed. */
enum {
  NEED_START = 1 << 0, /* without it, siblings come in row id order */
  NEED_END = 1 << 1,
  NEED_NAME = 1 << 2,
  NEED_KIND = 1 << 3,
  NEED_STATUS = 1 << 4, /* and AMOUNT_ERRORS */
  NEED_PROMPT = 1 << 5,
  NEED_COMPLETION = 1 << 6,
  NEED_SPENT = 1 << 7,
  NEED_COST = 1 << 8,
  NEED_SUM = 1 << 9,
  NEED_SELF_TIME = 1 << 10,
  NEED_CRITICAL_PATH = 1 << 11,
  NEED_REPEATS = 1 << 12,
  NEED_IDS = 1 << 13, /* span_id and parent_id, for their own sake */
  NEED_TIMES = NEED_START | NEED_END,
};

/* What is added up. Counts are exact to 2^53, and past that they cannot overflow. */
typedef enum {
  AMOUNT_ERRORS,
  AMOUNT_PROMPT, /* plain sums of the llm_token_count_* columns, as Phoenix stores them */
  AMOUNT_COMPLETION,
  AMOUNT_SPENT_PROMPT, /* a span's own gives way to what is reported below it */
  AMOUNT_SPENT_COMPLETION,
  AMOUNT_SPENT,
  AMOUNT_COST, /* this and the next are NaN when unknown */
  AMOUNT_SUM,
  AMOUNT_COUNT
} amount;

#define NO_TIME INT64_MIN
#define NO_NODE UINT32_MAX

typedef struct {
  /* Set by the source. Text must last as long as the forest is used. */
  int64_t id, start, end;
  text span_id, parent_id, name, kind, status;
  double amounts[AMOUNT_COUNT]; /* the span's own, until forest_finish() makes them its subtree's */

  /* Set by forest_finish(). Links are indexes into `nodes`. */
  int64_t self_time;
  uint32_t parent;       /* the trace's node, for a root, an orphan, and where a cycle was cut */
  uint32_t named_parent; /* the span that parent_id names, or NO_NODE */
  uint32_t first_child, next_sibling, child_count, repeat_count;
  uint32_t position, size, depth; /* the subtree is order[position] to order[position + size - 1] */
  uint32_t critical_from;         /* the least depth from which a critical path leads here */
  bool in_cycle, has_tokens_below, has_cost_below;
} span_node;

typedef struct {
  int64_t trace;
  span_node *nodes; /* by row id; nodes[count] stands for the trace, and holds its totals */
  uint32_t *order;  /* depth first */
  uint32_t count;
  bool has_cycle;
} forest;

/* Memory that is used again for trace after trace. Starts zeroed. */
typedef struct {
  buffer nodes, scratch;
  bool is_linked;       /* the source has set each named_parent, and so need not give ids */
  size_t untimed_spans; /* built since the last connection_tick() */
} forest_builder;

/* A node whose fields for the source are not yet set; NULL without memory. Add the spans of a trace
 * in row id order. */
static inline span_node *forest_add(forest_builder *builder) {
  if (!buffer_reserve(&builder->nodes, sizeof(span_node))) return nullptr;
  span_node *node = (span_node *)(builder->nodes.at + builder->nodes.size);
  builder->nodes.size += sizeof *node;
  memset(&node->self_time, 0, sizeof *node - offsetof(span_node, self_time));
  return node;
}

/* For a source that cannot promise that order. */
void forest_sort_by_id(forest_builder *builder);

/* Makes a forest of the spans added; its nodes last until the next forest_add(). A cycle is cut
 * above the span whose row id is `*cut_at`, if that is given and in it, else above its least id. */
bool forest_finish(forest_builder *builder, connection *c, arena *a, unsigned needs,
                   const int64_t *cut_at, forest *f);
void forest_builder_free(forest_builder *builder);

/* Where `id` is among `count` items, `stride` bytes apart, that begin with ascending row ids;
 * NO_NODE if it is absent. */
uint32_t search_row_ids(const void *items, size_t stride, uint32_t count, int64_t id);

static inline const span_node *forest_at(const forest *f, uint32_t position) {
  return &f->nodes[f->order[position]];
}
static inline bool node_is_timed(const span_node *node) {
  return node->start != NO_TIME && node->end != NO_TIME;
}
static inline bool node_is_orphan(const span_node *node) {
  return node->parent_id.at && node->named_parent == NO_NODE;
}
static inline bool node_is_error(const span_node *node) {
  return text_equal(node->status, TEXT("ERROR"));
}

#endif
