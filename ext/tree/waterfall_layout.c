/* Chooses the rows of a waterfall, and folds the rest of a large tree away. */
#include <math.h>

#include "tree/figures.h"
#include "tree/sort.h"
#include "tree/waterfall.h"

enum {
  MOST_UNFOLDED = 120, /* spans in a tree that is shown whole */
  MOST_SHOWN = 60,     /* spans of a larger one */
  MOST_SIBLINGS = 20,
  MOST_ERRORS = 10, /* that are shown however short they are */
};

/* The spans to draw are at the positions from `first` up to `end`. */
typedef struct {
  const forest *forest;
  const span_node *root;
  uint32_t first, end;
  bool *is_shown; /* by node */
  arena *memory;
  waterfall *picture;
} layout;

static bool is_critical(const layout *l, const span_node *node) {
  return node->critical_from <= l->root->depth && node_is_timed(node);
}

/* The first errors weigh most, and then what took longest. A span weighs at least as much as any
 * below it, so it is always chosen before them. */
static void weigh(const layout *l, int64_t *weights) {
  const forest *f = l->forest;
  for (uint32_t at = l->first, errors = 0; at < l->end; at++) {
    const span_node *node = forest_at(f, at);
    int64_t time = node_is_timed(node) ? node->end - node->start : 0;
    weights[f->order[at]] = node_is_error(node) && errors++ < MOST_ERRORS
                                ? INT64_MAX
                                : time * (is_critical(l, node) ? 2 : 1);
  }
  for (uint32_t at = l->end; at-- > l->first;) {
    uint32_t i = f->order[at], parent = f->nodes[i].parent;
    if (weights[i] > weights[parent]) weights[parent] = weights[i];
  }
}

static bool choose_spans(layout *l) {
  const forest *f = l->forest;
  size_t count = l->end - l->first, node_count = f->count + (size_t)1;
  l->is_shown = ARENA_ARRAY(l->memory, bool, node_count);
  if (!l->is_shown) return false;
  if (count <= MOST_UNFOLDED) return memset(l->is_shown, true, node_count);
  int64_t *weights = ARENA_ARRAY(l->memory, int64_t, node_count);
  uint8_t *shown_children = ARENA_ARRAY(l->memory, uint8_t, node_count);
  sort_item *heaviest = ARENA_ARRAY(l->memory, sort_item, 2 * count);
  if (!weights || !shown_children || !heaviest) return false;
  weigh(l, weights);
  for (size_t k = 0; k < count; k++)
    heaviest[k] = (sort_item){-weights[f->order[l->first + k]], f->order[l->first + k]};
  sort_items(heaviest, count);
  l->is_shown[l->root == &f->nodes[f->count] ? f->count : l->root->parent] = true;
  for (size_t k = 0, shown = 0; k < count && shown < MOST_SHOWN; k++) {
    uint32_t i = heaviest[k].node, parent = f->nodes[i].parent;
    if (!l->is_shown[parent] || shown_children[parent] == MOST_SIBLINGS) continue;
    l->is_shown[i] = true;
    shown_children[parent]++, shown++;
  }
  return true;
}

/* A span that ends before it starts still has a place on the axis. */
static void widen(int64_t *start, int64_t *end, const span_node *node) {
  if (!node_is_timed(node)) return;
  if (*start == NO_TIME || node->start < *start) *start = node->start;
  if (node->start > *end) *end = node->start;
  if (node->end > *end) *end = node->end;
}

static waterfall_row *add_row(layout *l, uint32_t depth) {
  waterfall_row *row = ARENA_PUSH(l->memory, l->picture->rows, l->picture->row_count);
  if (row) *row = (waterfall_row){.start = NO_TIME, .end = NO_TIME, .depth = depth};
  return row;
}

static void add_span(layout *l, const span_node *node) {
  waterfall_row *row = add_row(l, node->depth - l->root->depth);
  if (!row) return;
  row->span = node;
  row->label = node->name;
  widen(&row->start, &row->end, node);
  row->tokens = node->amounts[AMOUNT_SPENT];
  row->is_critical = is_critical(l, node);
  row->is_error = node_is_error(node);
}

/* What is known of the spans in a fold. */
typedef struct {
  uint32_t count, errors;
  const span_node *first, *first_error;
  bool names_differ;
} folded;

static void fold_in(const layout *l, const span_node *top, folded *spans, waterfall_row *row) {
  row->tokens += top->amounts[AMOUNT_SPENT];
  row->is_critical |= is_critical(l, top);
  for (uint32_t at = top->position; at < top->position + top->size; at++) {
    const span_node *node = forest_at(l->forest, at);
    widen(&row->start, &row->end, node);
    if (!spans->count++) spans->first = node;
    spans->names_differ |= !text_equal(node->name, spans->first->name);
    if (node_is_error(node) && !spans->errors++) spans->first_error = node;
  }
}

static void add_fold(layout *l, const span_node *parent, uint32_t depth) {
  const forest *f = l->forest;
  waterfall_row row = {.start = NO_TIME, .end = NO_TIME, .depth = depth};
  folded spans = {};
  for (uint32_t i = parent->first_child; i != NO_NODE; i = f->nodes[i].next_sibling)
    if (!l->is_shown[i]) fold_in(l, &f->nodes[i], &spans, &row);
  if (!spans.first) return;
  buffer words = {};
  buffer_format(&words, "… %s more ", figure_count(spans.count).text);
  bool has_one_name = !spans.names_differ && spans.first->name.size;
  buffer_string(&words, has_one_name ? "× " : spans.count > 1 ? "spans" : "span");
  if (has_one_name) buffer_text(&words, spans.first->name);
  row.label = arena_adopt(l->memory, &words);
  if (spans.first_error) {
    row.is_error = true;
    buffer_format(&words, "%s, first in ", figure_counted(spans.errors, "error").text);
    buffer_text(&words, spans.first_error->span_id);
    row.note = arena_adopt(l->memory, &words);
  }
  waterfall_row *added = add_row(l, depth);
  if (added) *added = row;
}

/* A span's fold follows all that is shown below it. */
static void add_rows(layout *l) {
  const forest *f = l->forest;
  const span_node *open[MOST_UNFOLDED];
  uint32_t open_count = 0;
  for (uint32_t at = l->first;;) {
    const span_node *node = at < l->end ? forest_at(f, at) : nullptr;
    for (uint32_t depth = node ? node->depth - l->root->depth : 0; open_count > depth; open_count--)
      add_fold(l, open[open_count - 1], open_count);
    if (!node) break;
    bool is_shown = l->is_shown[f->order[at]];
    if (is_shown) add_span(l, open[open_count++] = node);
    at += is_shown ? 1 : node->size;
  }
  if (l->root == &f->nodes[f->count]) add_fold(l, l->root, 0);
}

static void mark_last_siblings(waterfall *picture) {
  bool has_later[MOST_UNFOLDED + 2] = {};
  for (int i = picture->row_count; i--;) {
    waterfall_row *row = &picture->rows[i];
    row->is_last = !has_later[row->depth];
    has_later[row->depth] = true;
    has_later[row->depth + 1] = false;
  }
}

static void summarize(layout *l) {
  waterfall *picture = l->picture;
  const double *totals = l->root->amounts;
  buffer words = {};
  buffer_string(&words, figure_counted(l->root->size, "span").text);
  if (picture->start != NO_TIME)
    buffer_format(&words, ", %s", figure_duration(picture->end - picture->start).text);
  if (totals[AMOUNT_SPENT] != 0)
    buffer_format(&words, ", %s", figure_counted(totals[AMOUNT_SPENT], "token").text);
  if (!isnan(totals[AMOUNT_COST]))
    buffer_format(&words, ", %s", figure_cost(totals[AMOUNT_COST]).text);
  if (totals[AMOUNT_ERRORS] != 0)
    buffer_format(&words, ", %s", figure_counted(totals[AMOUNT_ERRORS], "error").text);
  picture->summary = arena_adopt(l->memory, &words);
}

bool waterfall_lay_out(const forest *f, const span_node *root, arena *a, waterfall *picture) {
  *picture = (waterfall){.start = NO_TIME, .end = NO_TIME};
  layout l = {f, root, root->position, root->position + root->size, nullptr, a, picture};
  for (uint32_t at = l.first; at < l.end; at++)
    widen(&picture->start, &picture->end, forest_at(f, at));
  if (!choose_spans(&l)) return false;
  add_rows(&l);
  mark_last_siblings(picture);
  summarize(&l);
  return !failed(a->error);
}
