#include "tree/forest.h"

#include <stdlib.h>

#include "base/intern.h"
#include "tree/measures.h"

enum { SPANS_PER_TICK = 4096, USUAL_ID_SIZE = 16, FEW_SIBLINGS = 16 };

/* An id of the usual size is hashed and compared as two words, with no call. */
static inline uint32_t hash_id(text id) {
  if (id.size != USUAL_ID_SIZE) return (uint32_t)hash_bytes(id);
  uint64_t words[2];
  memcpy(words, id.at, sizeof words);
  uint64_t mixed = words[0] * 0x9E3779B97F4A7C15u + words[1];
  return (uint32_t)((mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93u >> 32);
}

static inline bool same_id(text a, text b) {
  return a.size == USUAL_ID_SIZE && b.size == USUAL_ID_SIZE ? !memcmp(a.at, b.at, USUAL_ID_SIZE)
                                                            : text_equal(a, b);
}

/* A hash table of node indexes that borrows its keys, where an intern_table would copy each. */
static inline uint32_t *slot_of(const forest *f, uint32_t *slots, size_t mask, text id) {
  size_t at = hash_id(id) & mask;
  while (slots[at] != NO_NODE && !same_id(f->nodes[slots[at]].span_id, id)) at = (at + 1) & mask;
  return &slots[at];
}

/* `slots` has room for eight a span. */
static void find_parents(forest *f, uint32_t *slots) {
  size_t slot_count = 4;
  while (slot_count < 4 * (size_t)f->count) slot_count *= 2;
  memset(slots, 0xFF, slot_count * sizeof *slots);
  for (uint32_t i = 0; i < f->count; i++)
    *slot_of(f, slots, slot_count - 1, f->nodes[i].span_id) = i;
  for (span_node *node = f->nodes; node < f->nodes + f->count; node++)
    node->named_parent =
        node->parent_id.at ? *slot_of(f, slots, slot_count - 1, node->parent_id) : NO_NODE;
}

/* Puts each span among its siblings by start time, going back through `listed`, or else through the
 * row ids. False, with the lists unfinished, if one has to pass more than a few. */
static inline bool list_children(forest *f, const sort_item *listed) {
  for (span_node *node = f->nodes; node <= f->nodes + f->count; node++)
    node->first_child = NO_NODE, node->child_count = 0;
  for (uint32_t i = f->count; i--;) {
    uint32_t child = listed ? listed[i].node : i;
    span_node *node = &f->nodes[child], *parent = &f->nodes[node->parent];
    uint32_t *link = &parent->first_child;
    for (int passed = 0; *link != NO_NODE && f->nodes[*link].start < node->start; passed++) {
      if (passed == FEW_SIBLINGS) return false;
      link = &f->nodes[*link].next_sibling;
    }
    node->next_sibling = *link;
    *link = child;
    parent->child_count++;
  }
  return true;
}

/* Spans mostly arrive as they end, so siblings are nearly in order already. */
static void order_children(forest *f, unsigned needs, sort_item *by_start) {
  if (!(needs & NEED_CRITICAL_PATH) && list_children(f, nullptr)) return;
  for (uint32_t i = 0; i < f->count; i++) by_start[i] = (sort_item){f->nodes[i].start, i};
  sort_items(by_start, f->count);
  list_children(f, by_start);
}

/* Gives how many spans it reached: those in or below a cycle are not. */
static uint32_t walk_depth_first(forest *f) {
  uint32_t reached = 0, depth = 0;
  for (uint32_t i = f->nodes[f->count].first_child; i != NO_NODE;) {
    span_node *node = &f->nodes[i];
    node->position = reached, node->depth = depth;
    f->order[reached++] = i;
    if (node->first_child != NO_NODE) {
      i = node->first_child, depth++;
      continue;
    }
    for (node->size = 1; node->next_sibling == NO_NODE && depth; depth--) {
      node = &f->nodes[node->parent];
      node->size = reached - node->position;
    }
    i = node->next_sibling;
  }
  return f->nodes[f->count].size = reached;
}

static void cut_cycle(forest *f, span_node *member, const int64_t *cut_at) {
  span_node *least = member, *asked = nullptr;
  for (; !member->in_cycle; member = &f->nodes[member->parent]) {
    member->in_cycle = true;
    if (text_compare(member->span_id, least->span_id) < 0) least = member;
    if (cut_at && member->id == *cut_at) asked = member;
  }
  (asked ? asked : least)->parent = f->count;
}

/* Climbs from each span that the walk missed, leaving the climb's number in `size`. A climb that
 * meets its own number has gone round a cycle. */
static void cut_cycles(forest *f, const int64_t *cut_at) {
  for (uint32_t i = 0; i < f->count; i++) {
    uint32_t climb = f->count + 1 + i;
    span_node *node = &f->nodes[i];
    for (; !node->size; node = &f->nodes[node->parent]) node->size = climb;
    if (node->size == climb) cut_cycle(f, node, cut_at);
  }
}

static bool tick(forest_builder *builder, const forest *f, connection *c, error *e) {
  builder->untimed_spans += f->count;
  if (builder->untimed_spans < SPANS_PER_TICK) return true;
  builder->untimed_spans = 0;
  return connection_tick(c, e);
}

static int by_id(const void *a, const void *b) {
  int64_t left = ((const span_node *)a)->id, right = ((const span_node *)b)->id;
  return (left > right) - (left < right);
}

void forest_sort_by_id(forest_builder *builder) {
  span_node *nodes = (span_node *)builder->nodes.at;
  size_t count = builder->nodes.size / sizeof *nodes, sorted = 1;
  while (sorted < count && nodes[sorted - 1].id < nodes[sorted].id) sorted++;
  if (sorted < count) qsort(nodes, count, sizeof *nodes, by_id);
}

bool forest_finish(forest_builder *builder, connection *c, arena *a, unsigned needs,
                   const int64_t *cut_at, forest *f) {
  f->count = (uint32_t)(builder->nodes.size / sizeof(span_node));
  span_node *of_trace = forest_add(builder);
  bool has_room =
      of_trace && buffer_reserve(&builder->scratch, 2 * (f->count + (size_t)1) * sizeof(sort_item));
  bool is_linked = builder->is_linked;
  builder->nodes.size = 0, builder->is_linked = false;
  f->nodes = (span_node *)builder->nodes.at;
  f->order = has_room ? arena_take(a, f->count * sizeof *f->order) : nullptr;
  if (!f->order) return error_no_memory(a->error);
  *of_trace = (span_node){};

  void *scratch = builder->scratch.at;
  if (!is_linked) find_parents(f, scratch);
  for (span_node *node = f->nodes; node < of_trace; node++)
    node->parent = node->named_parent == NO_NODE ? f->count : node->named_parent;
  sort_item *by_start = scratch;
  order_children(f, needs, by_start);
  if (!tick(builder, f, c, a->error)) return false;

  if ((f->has_cycle = walk_depth_first(f) < f->count)) {
    cut_cycles(f, cut_at);
    order_children(f, needs, by_start);
    walk_depth_first(f);
  }
  measure_totals(f, needs);
  if (!tick(builder, f, c, a->error)) return false;

  if (needs & NEED_SELF_TIME) measure_self_time(f);
  if (needs & NEED_CRITICAL_PATH) measure_critical_path(f, by_start);
  return !(needs & NEED_REPEATS) || measure_repeats(f) || error_no_memory(a->error);
}

void forest_builder_free(forest_builder *builder) {
  buffer_free(&builder->nodes);
  buffer_free(&builder->scratch);
  builder->is_linked = false;
}

uint32_t search_row_ids(const void *items, size_t stride, uint32_t count, int64_t id) {
  for (uint32_t low = 0, high = count; low < high;) {
    uint32_t middle = low + (high - low) / 2;
    int64_t found;
    memcpy(&found, (const char *)items + middle * stride, sizeof found);
    if (found == id) return middle;
    if (found < id)
      low = middle + 1;
    else
      high = middle;
  }
  return NO_NODE;
}
