/* Draws a waterfall as a standalone SVG image, with no script, style sheet or outside reference. */
#include <math.h>

#include "tree/figures.h"
#include "tree/waterfall.h"

/* In pixels. The font is monospaced, so that text can be cut to fit without measuring it. */
enum {
  WIDTH = 960,
  MARGIN = 16,
  KIND_X = 324,
  TIME_RIGHT = 462,
  TOKENS_RIGHT = 522,
  AXIS_X = 540,
  AXIS_WIDTH = WIDTH - MARGIN - AXIS_X,
  HEAD_HEIGHT = 86,
  FOOT_HEIGHT = 40,
  ROW_HEIGHT = 22,
  NOTE_HEIGHT = 16,
  BAR_HEIGHT = 12,
  BASELINE = 15,
  INDENT = 14,
  DEEPEST_INDENT = 12,
  TOOLTIP_COLUMNS = 300,
};
constexpr double CHARACTER_WIDTH = 7.3;
#define INK "#1f2328"
#define FAINT "#656d76"
#define RULE "#d8dee4"
#define RED "#cf222e"

static const char *colour_of(const waterfall_row *row) {
  static const struct {
    const char *kind, *colour;
  } COLOURS[] = {{"LLM", "#0969da"},       {"TOOL", "#9a6700"},     {"AGENT", "#8250df"},
                 {"RETRIEVER", "#1a7f37"}, {"RERANKER", "#1a7f37"}, {"EMBEDDING", "#1b7c83"},
                 {"GUARDRAIL", "#bf3989"}, {"EVALUATOR", "#bf3989"}};
  for (size_t i = 0; row->span && i < COUNT_OF(COLOURS); i++)
    if (text_is(row->span->kind, COLOURS[i].kind)) return COLOURS[i].colour;
  return FAINT;
}

/* The only way that anything from a span reaches the image, and always as an element's content. */
static void write_content(buffer *out, text untrusted, size_t columns) {
  buffer line = {};
  waterfall_write_fitted(&line, untrusted, columns);
  for (size_t i = 0; i < line.size; i++) {
    switch (line.at[i]) {
    case '&': buffer_string(out, "&amp;"); break;
    case '<': buffer_string(out, "&lt;"); break;
    case '>': buffer_string(out, "&gt;"); break;
    case '"': buffer_string(out, "&quot;"); break;
    default: buffer_char(out, line.at[i]);
    }
  }
  out->failed |= line.failed;
  buffer_free(&line);
}

/* Text that starts at `x` and is cut at `right`. */
static void write_label(buffer *out, int x, int right, int y, const char *colour, text untrusted) {
  if (!untrusted.size) return;
  buffer_format(out, "<text x=\"%d\" y=\"%d\" fill=\"%s\">", x, y, colour);
  write_content(out, untrusted, (size_t)((right - x) / CHARACTER_WIDTH));
  buffer_string(out, "</text>");
}

static void write_figure(buffer *out, int right, int y, const char *colour, const char *trusted) {
  buffer_format(out, "<text x=\"%d\" y=\"%d\" fill=\"%s\" text-anchor=\"end\">%s</text>", right, y,
                colour, trusted);
}

static void write_bar(buffer *out, double x, double width, int top, const char *colour,
                      bool is_solid) {
  buffer_format(out,
                "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" rx=\"2\" fill=\"%s\"%s/>",
                x, top + (ROW_HEIGHT - BAR_HEIGHT) / 2, width, BAR_HEIGHT, colour,
                is_solid ? "" : " fill-opacity=\"0.3\"");
}

static int indent_of(uint32_t depth) {
  return MARGIN + INDENT * (int)(depth < DEEPEST_INDENT ? depth : DEEPEST_INDENT);
}

static int height_of(const waterfall_row *row) {
  return ROW_HEIGHT + (row->note.size ? NOTE_HEIGHT : 0);
}

/* `parent_bottom` is where the line down from the row's parent begins. */
static void write_row(buffer *out, const waterfall *picture, const waterfall_row *row, int top,
                      int parent_bottom) {
  int x = indent_of(row->depth), y = top + BASELINE;
  const span_node *span = row->span;
  buffer_string(out, "<g><title>");
  write_content(out, row->label, TOOLTIP_COLUMNS);
  if (span) buffer_char(out, '\n'), write_content(out, span->span_id, TOOLTIP_COLUMNS);
  buffer_string(out, "</title>");
  if (row->depth && row->depth <= DEEPEST_INDENT)
    buffer_format(out, "<path d=\"M%d.5 %dV%d.5h7\" fill=\"none\" stroke=\"#afb8c1\"/>",
                  x - INDENT + 3, parent_bottom, top + ROW_HEIGHT / 2);
  write_label(out, x, KIND_X - 6, y, !span ? FAINT : row->is_error ? RED : INK, row->label);
  if (span) write_label(out, KIND_X, KIND_X + 70, y, colour_of(row), span->kind);
  if (span && node_is_timed(span))
    write_figure(out, TIME_RIGHT, y, INK, figure_duration(span->end - span->start).text);
  if (row->tokens != 0)
    write_figure(out, TOKENS_RIGHT, y, INK, figure_short_count(row->tokens).text);
  if (row->start != NO_TIME) {
    double from = waterfall_fraction(picture, row->start) * (AXIS_WIDTH - 2);
    write_bar(out, AXIS_X + from,
              waterfall_fraction(picture, row->end) * (AXIS_WIDTH - 2) - from + 2, top,
              span && row->is_error ? RED : colour_of(row), span && row->is_critical);
  }
  write_label(out, x + INDENT, WIDTH - MARGIN, y + NOTE_HEIGHT, row->is_error ? RED : FAINT,
              row->note);
  buffer_string(out, "</g>\n");
}

/* Grid lines fall on 1, 2 or 5 times a power of ten microseconds, at most six of them. */
static void write_axis(buffer *out, const waterfall *picture, int bottom) {
  if (picture->end <= picture->start) return;
  int64_t length = picture->end - picture->start, step = 1;
  for (int i = 0; length / step > 5; i++) step = i % 3 == 1 ? step / 2 * 5 : step * 2;
  for (int64_t at = 0; at <= length; at += step) {
    int x =
        AXIS_X + (int)lround(waterfall_fraction(picture, picture->start + at) * (AXIS_WIDTH - 2));
    figure label = at ? figure_duration(at) : (figure){"0"};
    buffer_format(out, "<path d=\"M%d.5 %dV%d\" stroke=\"" RULE "\"/>", x, HEAD_HEIGHT - 4, bottom);
    write_figure(out, x + 4, HEAD_HEIGHT - 10, FAINT, label.text);
  }
  buffer_char(out, '\n');
}

static void write_head(buffer *out, const waterfall *picture, int height) {
  buffer_format(out,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                "viewBox=\"0 0 %d %d\" role=\"img\" font-size=\"12\" "
                "font-family=\"ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace\">\n"
                "<rect width=\"100%%\" height=\"100%%\" rx=\"6\" fill=\"#ffffff\"/>\n"
                "<g font-weight=\"bold\">",
                WIDTH, height, WIDTH, height);
  write_label(out, MARGIN, WIDTH - MARGIN, 26, INK, picture->summary);
  buffer_string(out, "</g>");
  write_label(out, MARGIN, WIDTH - MARGIN, 44, FAINT, picture->title);
  int y = HEAD_HEIGHT - 10;
  write_label(out, MARGIN, KIND_X, y, FAINT, TEXT("span"));
  write_label(out, KIND_X, TIME_RIGHT, y, FAINT, TEXT("kind"));
  write_figure(out, TIME_RIGHT, y, FAINT, "time");
  write_figure(out, TOKENS_RIGHT, y, FAINT, "tokens");
  buffer_format(out, "<path d=\"M%d %d.5H%d\" stroke=\"" RULE "\"/>\n", MARGIN, HEAD_HEIGHT - 4,
                WIDTH - MARGIN);
}

static void write_legend(buffer *out, int top) {
  static const struct {
    const char *words, *colour;
    int x;
    bool is_solid;
  } KEYS[] = {{"on the critical path", FAINT, AXIS_X, true},
              {"off it", FAINT, AXIS_X + 196, false},
              {"error", RED, AXIS_X + 290, true}};
  for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
    write_bar(out, KEYS[i].x, 20, top, KEYS[i].colour, KEYS[i].is_solid);
    write_label(out, KEYS[i].x + 26, WIDTH, top + BASELINE, FAINT, text_of(KEYS[i].words));
  }
}

void waterfall_write_svg(buffer *out, const waterfall *picture) {
  int bottom = HEAD_HEIGHT, line_starts[DEEPEST_INDENT + 2] = {};
  for (int i = 0; i < picture->row_count; i++) bottom += height_of(&picture->rows[i]);
  write_head(out, picture, bottom + FOOT_HEIGHT);
  write_axis(out, picture, bottom);
  for (int i = 0, top = HEAD_HEIGHT; i < picture->row_count; i++) {
    const waterfall_row *row = &picture->rows[i];
    uint32_t level = row->depth < DEEPEST_INDENT ? row->depth : DEEPEST_INDENT;
    write_row(out, picture, row, top, line_starts[level]);
    line_starts[level] = top + ROW_HEIGHT / 2;
    line_starts[level + 1] = top + ROW_HEIGHT - 2;
    top += height_of(row);
  }
  write_legend(out, bottom + 8);
  buffer_string(out, "\n</svg>\n");
}
