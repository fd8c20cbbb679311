/* Draws a waterfall as text that fits 80 columns. */
#include <math.h>

#include "base/unicode.h"
#include "tree/figures.h"
#include "tree/waterfall.h"

enum {
  LINE_WIDTH = 80,
  MARKS_WIDTH = 3,
  NAME_WIDTH = 31,
  KIND_WIDTH = 9,
  TIME_WIDTH = 8,
  TOKENS_WIDTH = 6,
  BAR_WIDTH = LINE_WIDTH - MARKS_WIDTH - NAME_WIDTH - KIND_WIDTH - TIME_WIDTH - TOKENS_WIDTH - 4,
  DEEPEST_INDENT = 7,
};

static void repeat(buffer *out, const char *piece, size_t times) {
  while (times--) buffer_string(out, piece);
}

static bool is_dotted_name(text name) {
  for (size_t i = 0; i < name.size; i++)
    if (!is_letter(name.at[i]) && !is_digit(name.at[i]) && name.at[i] != '.' && name.at[i] != '_')
      return false;
  return memchr(name.at, '.', name.size);
}

size_t waterfall_write_fitted(buffer *out, text untrusted, size_t width) {
  if (untrusted.size <= width || !is_dotted_name(untrusted))
    return unicode_write_line(out, untrusted, width);
  buffer_string(out, "…");
  buffer_add(out, untrusted.at + untrusted.size - (width - 1), width - 1);
  return width;
}

static void write_left(buffer *out, text untrusted, size_t width) {
  repeat(out, " ", width - waterfall_write_fitted(out, untrusted, width) + 1);
}

static void write_right(buffer *out, const char *ascii, size_t width) {
  size_t size = strlen(ascii);
  repeat(out, " ", size < width ? width - size : 0);
  unicode_write_line(out, text_of(ascii), width);
  buffer_char(out, ' ');
}

static void end_line(buffer *out) {
  while (out->size && out->at[out->size - 1] == ' ') out->size--;
  buffer_char(out, '\n');
}

/* Gives the columns taken. `continues` says, by depth, whether a later sibling is still to come. */
static size_t write_guides(buffer *out, const waterfall_row *row, const bool *continues,
                           bool is_note) {
  uint32_t levels = row->depth < DEEPEST_INDENT ? row->depth : DEEPEST_INDENT;
  for (uint32_t level = 1; level <= levels; level++) {
    bool is_branch = level == levels && !is_note;
    buffer_string(out, is_branch ? row->is_last ? "└ " : "├ " : continues[level] ? "│ " : "  ");
  }
  if (levels == row->depth || is_note) return 2 * (size_t)levels;
  size_t before = out->size;
  buffer_format(out, "[%u] ", row->depth);
  return 2 * (size_t)levels + out->size - before;
}

static void write_bar(buffer *out, const waterfall *picture, const waterfall_row *row) {
  if (row->start == NO_TIME) return;
  size_t from = (size_t)lround(waterfall_fraction(picture, row->start) * BAR_WIDTH);
  size_t to = (size_t)lround(waterfall_fraction(picture, row->end) * BAR_WIDTH);
  if (from == BAR_WIDTH) from--;
  repeat(out, " ", from);
  repeat(out, !row->span ? "·" : row->is_critical ? "█" : "░", to > from ? to - from : 1);
}

static void write_row(buffer *out, const waterfall *picture, const waterfall_row *row,
                      const bool *continues) {
  buffer_format(out, "%c%c ", row->is_critical ? '*' : ' ', row->is_error ? '!' : ' ');
  write_left(out, row->label, NAME_WIDTH - write_guides(out, row, continues, false));
  const span_node *span = row->span;
  write_left(out, span ? span->kind : NO_TEXT, KIND_WIDTH);
  write_right(out, span && node_is_timed(span) ? figure_duration(span->end - span->start).text : "",
              TIME_WIDTH);
  write_right(out, row->tokens != 0 ? figure_short_count(row->tokens).text : "", TOKENS_WIDTH);
  write_bar(out, picture, row);
  end_line(out);
  if (!row->note.size) return;
  repeat(out, " ", MARKS_WIDTH);
  size_t taken = MARKS_WIDTH + write_guides(out, row, continues, true) + 2;
  buffer_string(
      out, row + 1 < picture->rows + picture->row_count && row[1].depth > row->depth ? "│ " : "  ");
  unicode_write_line(out, row->note, LINE_WIDTH - taken);
  end_line(out);
}

static void write_headings(buffer *out, const waterfall *picture) {
  repeat(out, " ", MARKS_WIDTH);
  write_left(out, TEXT("span"), NAME_WIDTH);
  write_left(out, TEXT("kind"), KIND_WIDTH);
  write_right(out, "time", TIME_WIDTH);
  write_right(out, "tokens", TOKENS_WIDTH);
  if (picture->start != NO_TIME) {
    buffer_char(out, '0');
    write_right(out, figure_duration(picture->end - picture->start).text, BAR_WIDTH - 1);
  }
  end_line(out);
}

void waterfall_write_text(buffer *out, const waterfall *picture) {
  unicode_write_line(out, picture->title, LINE_WIDTH);
  end_line(out);
  unicode_write_line(out, picture->summary, LINE_WIDTH);
  end_line(out);
  if (!picture->row_count) return;
  end_line(out);
  write_headings(out, picture);
  bool continues[DEEPEST_INDENT + 1] = {}, has_errors = false;
  for (int i = 0; i < picture->row_count; i++) {
    const waterfall_row *row = &picture->rows[i];
    if (row->depth <= DEEPEST_INDENT) continues[row->depth] = !row->is_last;
    has_errors |= row->is_error;
    write_row(out, picture, row, continues);
  }
  buffer_format(out, "\n* on the critical path%s\n", has_errors ? "   ! error" : "");
}
