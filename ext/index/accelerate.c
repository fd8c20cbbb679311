/* Walks a statement, and offers each of its SELECTs to the index. */
#include "index/plan.h"

enum { PARAMETERS_PER_ATTEMPT = 100000 };

static bool rewrite_block(planner *p, select_core *core, query *q, bool is_grouped, int part) {
  block b;
  bool is_done = false;
  if (block_open(p, core, part, &b) && (part == WHOLE_BLOCK || b.split_joins)) {
    bool is_worthwhile = p->eagerness == INDEX_ANY_GAIN || p->depth || is_sure_gain(&b, core, q);
    p->has_passed_over |= !is_worthwhile;
    is_done = is_worthwhile && (is_grouped ? rewrite_grouped : rewrite_selection)(&b, core, q);
  }
  block_close(&b, is_done);
  p->has_changed_tree |= is_done;
  p->answer_count += is_done && p->is_joined;
  return is_done;
}

/* Whether it did. */
static bool accelerate_core(planner *p, select_core *core, query *q) {
  if (core->is_answered) return true;
  bool is_grouped = core_aggregates(core, q) || (core->distinct && !core_has_window(core, q));
  return rewrite_block(p, core, q, is_grouped, WHOLE_BLOCK) ||
         (is_grouped && failed(&p->error) && recover(p) && rewrite_block(p, core, q, true, 0));
}

typedef struct {
  walker base;
  planner *planner;
} subquery_finder;

static bool visit_subquery(walker *w, expr *e) {
  planner *p = ((subquery_finder *)w)->planner;
  if (!e->query || failed(&p->error)) return !e->query;
  bool was_joined = p->is_joined, was_correlated = p->is_correlated;
  p->is_joined = false;
  p->is_correlated |=
      relations_in(&(block){.planner = p}, &(expr){.kind = EXPR_SUBQUERY, .query = e->query}) != 0;
  accelerate_query(p, e->query);
  p->is_joined = was_joined, p->is_correlated = was_correlated;
  return false;
}

/* An answer has no b-tree, so in an inner loop it would be read whole each time. Behind a fence,
 * SQLite makes a table of it, with an index. */
static void fence_answers(query *q) {
  for (int i = 0; i < q->core_count; i++) q->is_fenced |= q->cores[i]->is_answered;
}

bool accelerate_source(planner *p, source *from, bool is_joined) {
  common_table *cte = from->cte;
  query *inner = query_of_source(from);
  bool is_new = inner && !(cte && cte->planned_at & 1u << p->eagerness), was_joined = p->is_joined;
  if (cte) cte->planned_at |= 1u << p->eagerness;
  p->is_joined = is_joined;
  bool ok = !is_new || accelerate_query(p, inner);
  p->is_joined = was_joined;
  if (inner && (is_joined || (cte && cte->uses > 1))) fence_answers(inner);
  return ok;
}

static bool visit_sources(planner *p, source_list list, bool is_joined) {
  for (int i = 0; i < list.count; i++)
    if (!accelerate_source(p, list.at[i], is_joined) ||
        !visit_sources(p, list.at[i]->group, is_joined))
      return false;
  return true;
}

static bool note_subquery(walker *, expr *e) {
  return !e->query;
}

/* SQLite may push a condition of the outer query down into a subquery, or never run it at all. */
static bool may_spare_subqueries(const select_core *core) {
  return core->where || core->from.count > 1;
}

static bool visit_inside(planner *p, select_core *core, const query *q) {
  if (p->eagerness == INDEX_SURE_GAINS && !p->depth &&
      (may_spare_subqueries(core) || (q && q->limit && core->from.count))) {
    walker plain = {.after = note_subquery};
    p->has_passed_over |= !walk_expr(&plain, core->where);
    for (int i = 0; i < core->column_count; i++)
      p->has_passed_over |= !walk_expr(&plain, core->columns[i].value);
    for (int i = 0; i < core->from.count; i++)
      p->has_passed_over |= query_of_source(core->from.at[i]) || core->from.at[i]->group.count;
    return true;
  }
  top_rows_pass_down(core);
  subquery_finder finder = {{.before = visit_subquery}, p};
  for (int i = 0; i < core->column_count; i++) walk_expr(&finder.base, core->columns[i].value);
  walk_expr(&finder.base, core->where);
  walk_expr(&finder.base, core->having);
  bool is_joined = core->from.count > 1 || (core->from.count && core->from.at[0]->group.count) ||
                   p->is_correlated || (p->is_joined && can_be_flattened(core, q));
  return !failed(&p->error) && visit_sources(p, core->from, is_joined);
}

bool accelerate_query(planner *p, query *q) {
  query *own = q->core_count == 1 ? q : nullptr;
  for (int i = 0; i < q->core_count; i++) {
    bool is_done = accelerate_core(p, q->cores[i], own);
    int answers_before = p->answer_count;
    if (!recover(p) || !visit_inside(p, q->cores[i], own)) return false;
    /* The groups of a subquery may now be rows that the kernels can read. */
    if (!is_done && p->answer_count > answers_before) accelerate_core(p, q->cores[i], own);
    if (!recover(p)) return false;
  }
  return true;
}

bool index_is_in_schema(connection *c) {
  return schema_peek(c, STATE_TABLE);
}

bool index_accelerate(connection *c, arena *a, query *q, index_eagerness eagerness,
                      bool (*adopt)(void *job), void *job) {
  error *callers = a->error;
  planner p = {.connection = c,
               .tree = a,
               .eagerness = eagerness,
               .parameter_count = PARAMETERS_PER_ATTEMPT * (1 + (int)eagerness)};
  a->error = p.work.error = &p.error;
  p.store = (index_store){.connection = c, .arena = &p.work};
  accelerate_query(&p, q);
  evaluators_free(&p);
  numberings_free(&p);
  store_close(&p.store);
  intern_free(&p.pooled);
  buffer_free(&p.pool_places);
  buffer_free(&p.key);
  arena_free(&p.work);
  /* Subqueries that the index spells out can nest past what SQLite parses. */
  bool is_adopted = p.has_changed_tree && !failed(&p.error) && adopt(job);
  c->index_used |= is_adopted;
  a->error = callers;
  if (!recover(&p)) return error_copy(callers, &p.error);
  return p.has_passed_over && is_adopted == p.has_changed_tree;
}
