/* A tree laid out as the rows of a picture, and the two ways of drawing those. */
#ifndef TREE_WATERFALL_H
#define TREE_WATERFALL_H

#include "tree/forest.h"

/* A span, or a fold: all the children of one span that are not shown, with all below them. */
typedef struct {
  const span_node *span; /* NULL for a fold */
  text label;            /* untrusted, like `note` */
  text note;             /* on an error: which span, and its message */
  int64_t start, end;    /* NO_TIME if unknown */
  double tokens;
  uint32_t depth;
  bool is_last; /* among its siblings */
  bool is_critical, is_error;
} waterfall_row;

typedef struct {
  text title, summary; /* the title is untrusted */
  int64_t start, end;  /* of the axis */
  waterfall_row *rows;
  int row_count;
} waterfall;

/* Lays out what is below `root`, which may be the trace's own node. Leaves `title` and the notes'
 * messages to the caller. */
bool waterfall_lay_out(const forest *f, const span_node *root, arena *a, waterfall *picture);

/* Where an instant falls on the axis, from 0 to 1. */
static inline double waterfall_fraction(const waterfall *picture, int64_t micros) {
  return picture->end > picture->start
             ? (double)(micros - picture->start) / (double)(picture->end - picture->start)
             : 0;
}

/* As unicode_write_line(), but a long dotted name keeps its end, which says the most. */
size_t waterfall_write_fitted(buffer *out, text untrusted, size_t width);

void waterfall_write_text(buffer *out, const waterfall *picture);
void waterfall_write_svg(buffer *out, const waterfall *picture);

#endif
