#include "tree/walk.h"

static const forest *read_into_cache(walk *w, int64_t trace, text trace_id) {
  arena *a = &w->cache.memory;
  forest *f = ARENA_NEW(a, forest);
  if (!f || !(trace_id.at ? source_read_named(&w->source, trace_id, a, f)
                          : source_read(&w->source, trace, nullptr, a, f)))
    return nullptr;
  if (!f->count && trace_id.at) return nullptr;
  size_t node_bytes = (f->count + (size_t)1) * sizeof *f->nodes, text_bytes = 0;
  span_node *kept = arena_take(a, node_bytes);
  if (!kept) return nullptr;
  f->nodes = memcpy(kept, f->nodes, node_bytes);
  for (const span_node *node = kept; node < kept + f->count; node++)
    text_bytes += node->span_id.size + node->parent_id.size + node->name.size + 32;
  return cache_add(&w->cache, f->trace, f, node_bytes + text_bytes);
}

/* The trace's own node has position and depth 0, and the size of the whole forest. */
static void start_below(walk *w, const span_node *root) {
  w->first = root->position, w->top = root->depth, w->end = root->position + root->size;
  walk_stand_on(w, w->first);
}

static void forget_trace(walk *w, error *e) {
  w->memory.error = e;
  arena_reset(&w->memory);
  w->trace_id = NO_TEXT;
  w->node = w->entered = nullptr;
  w->first = w->top = 0;
}

void walk_next_trace(walk *w, error *e) {
  forget_trace(w, e);
  if (w->kind == WALK_EVERY_TRACE && source_read_next(&w->source, &w->memory, &w->forest))
    start_below(w, &w->forest.nodes[w->forest.count]);
}

void walk_start(walk *w, walk_kind kind, place from, int64_t max_depth, error *e) {
  w->kind = kind, w->max_depth = max_depth;
  walk_next_trace(w, e);
  if (kind == WALK_EVERY_TRACE) return;
  const forest *f = cache_find(&w->cache, w->source.connection, from.trace, e);
  if (!f && !(f = read_into_cache(w, from.trace, NO_TEXT))) return;
  w->forest = *f;
  const span_node *root = place_in(&w->forest, from);
  /* All of a cycle is below any span of it, so it has to be cut above this one. */
  if (root && kind == WALK_SUBTREE && root->in_cycle && root->depth)
    root = source_read(&w->source, from.trace, &from.span, &w->memory, &w->forest)
               ? place_in(&w->forest, from)
               : nullptr;
  if (!root) return;
  if (kind == WALK_SUBTREE) {
    start_below(w, root);
  } else if (kind == WALK_ANCESTORS) {
    w->node = root;
    w->depth = w->position = 0;
  } else if (root->depth <= max_depth) {
    w->end = root->position + 1;
    walk_stand_on(w, root->position);
  }
}

/* It spares a search among all the span ids, and a statement. After the first walk the cache may
 * have the trace, and must be asked by row id. */
bool walk_try_trace_id(walk *w, text id, int64_t max_depth, error *e) {

  if (id.size != TRACE_ID_SIZE || w->cache.traces.count) return false;
  w->kind = WALK_SUBTREE, w->max_depth = max_depth;
  forget_trace(w, e);
  cache_find(&w->cache, w->source.connection, 0, e);
  const forest *f = read_into_cache(w, 0, id);
  for (uint32_t i = 0; f && i < f->count; i++)
    if (text_equal(f->nodes[i].span_id, id)) return false;
  if (!f) return false;
  w->forest = *f;
  start_below(w, &f->nodes[f->count]);
  return true;
}

bool walk_climb(walk *w) {
  if (w->node->in_cycle && !w->entered) w->entered = w->node;
  if (w->node->named_parent == NO_NODE || w->depth >= w->max_depth) return false;
  w->node = &w->forest.nodes[w->node->named_parent];
  w->position = ++w->depth;
  return w->node != w->entered;
}

text walk_trace_id(walk *w, error *e) {
  w->memory.error = e;
  if (!w->trace_id.at) w->trace_id = source_trace_id(&w->source, w->forest.trace, &w->memory);
  return w->trace_id;
}

void walk_forget(walk *w) {
  enum { WORTH_KEEPING = 64 << 10 };
  source_rest(&w->source);
  w->node = nullptr;
  cache_empty(&w->cache);
  if (w->source.builder.nodes.capacity + arena_size(&w->memory) + arena_size(&w->cache.memory) <=
          WORTH_KEEPING &&
      !w->cache.seen)
    return;
  forest_builder_free(&w->source.builder);
  cache_free(&w->cache);
  arena_free(&w->memory);
}

void walk_free(walk *w) {
  source_free(&w->source);
  cache_free(&w->cache);
  arena_free(&w->memory);
  w->node = nullptr;
}
