/* Goes through the spans that one use of spans_tree asks for. */
#ifndef TREE_WALK_H
#define TREE_WALK_H

#include "tree/cache.h"
#include "tree/source.h"

typedef enum { WALK_SUBTREE, WALK_ANCESTORS, WALK_ONE_SPAN, WALK_EVERY_TRACE } walk_kind;

/* Starts zeroed but for `source`, and serves one walk after another. */
typedef struct {
  trace_source source;
  trace_cache cache; /* of forests, for a join that starts a walk for each of its rows */
  arena memory;      /* of a forest that is not cached, and of trace_id */
  forest forest;

  text trace_id; /* the current trace's, once asked for */

  walk_kind kind;
  int64_t max_depth;
  uint32_t at, end;         /* positions in the forest */
  uint32_t first, top;      /* the position and the depth that count as 0 */
  const span_node *entered; /* where a climb met a cycle */

  const span_node *node; /* NULL at the end */
  uint32_t depth, position;
} walk;

/* `from` is unused by WALK_EVERY_TRACE. Each call leaves `node` on a span, or at the end. */
void walk_start(walk *w, walk_kind kind, place from, int64_t max_depth, error *e);

/* A shortcut to WALK_SUBTREE for text that is likely a trace id. False, with no walk started,
 * unless it is one, and no span of that trace has the same id. */
bool walk_try_trace_id(walk *w, text id, int64_t max_depth, error *e);

static inline bool walk_stand_on(walk *w, uint32_t at) {
  w->at = at;
  w->node = at < w->end ? forest_at(&w->forest, at) : nullptr;
  if (!w->node) return false;
  w->depth = w->node->depth - w->top;
  w->position = at - w->first;
  return true;
}
bool walk_climb(walk *w);
/* False when the trace has no more spans to give: then call walk_next_trace(). */
static inline bool walk_next(walk *w) {
  if (w->kind == WALK_ANCESTORS) return walk_climb(w);
  return walk_stand_on(w, w->at + (w->depth < w->max_depth ? 1 : w->node->size));
}
void walk_next_trace(walk *w, error *e);
text walk_trace_id(walk *w, error *e);

/* Forgets all that was read, but keeps the source's statements and a little memory. */
void walk_forget(walk *w);
void walk_free(walk *w);

#endif
