/* trace_waterfall(root [, 'text' | 'svg']) */
#include "tree/waterfall.h"

#include "base/timestamp.h"
#include "tree/details.h"
#include "tree/source.h"
#include "tree/tree.h"

static void write_failure(buffer *note, connection *c, arena *a, const span_node *span) {
  enum { MESSAGE, EVENTS, ATTRIBUTES, CELL_COUNT };
  text cells[CELL_COUNT];
  buffer_string(note, "ERROR in ");
  buffer_text(note, span->span_id);
  if (!details_read(c, a, span->id, "status_message", cells)) return;
  if (cells[MESSAGE].size) {
    buffer_string(note, ": ");
    buffer_text(note, cells[MESSAGE]);
  } else if (details_read(c, a, span->id, "events attributes", cells + EVENTS)) {
    static const char *const KEYS[] = {"exception.type", "exception.message"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
      text part = details_exception(cells[EVENTS], cells[ATTRIBUTES], KEYS[i]);
      if (json_type_of(part) != JSON_STRING || part.size == 2) continue;
      buffer_string(note, ": ");
      json_unescape(note, part);
    }
  }
}

/* Says why a span failed, or why it stands at the top though it names a parent. */
static text note_on(connection *c, arena *a, const span_node *span) {
  enum { LONGEST_NOTE = 1000 };
  buffer note = {};
  if (node_is_orphan(span) || (span->in_cycle && !span->depth)) {
    buffer_string(&note, span->in_cycle ? "in a cycle with its parent " : "orphan of ");
    buffer_text(&note, span->parent_id);
    if (node_is_error(span)) buffer_string(&note, "; ");
  }
  arena cells = {.error = a->error};
  if (node_is_error(span)) write_failure(&note, c, &cells, span);
  arena_free(&cells);
  note.size = text_prefix(buffer_view(&note), LONGEST_NOTE).size;
  return arena_adopt(a, &note);
}

static text title_of(trace_source *s, arena *a, place root, const waterfall *picture) {
  buffer title = {};
  if (source_can_read(s->connection, "traces", "trace_id", a->error)) {
    buffer_string(&title, root.is_span ? "in trace " : "trace ");
    buffer_text(&title, source_trace_id(s, root.trace, a));
  }
  if (picture->start != NO_TIME) {
    char start[TIMESTAMP_SIZE + 1];
    timestamp_format(picture->start, start);
    buffer_format(&title, "%s%.*s UTC", title.size ? ", " : "", TIMESTAMP_WHOLE_SIZE, start);
  }
  return arena_adopt(a, &title);
}

static bool lay_out(trace_source *s, arena *a, sqlite3_value *argument, waterfall *picture) {
  place root;
  forest f;
  if (!source_find_root(s, argument, &root, a->error) ||
      !source_read(s, root.trace, root.is_span ? &root.span : nullptr, a, &f))
    return false;
  const span_node *top = place_in(&f, root);
  if (!top || !waterfall_lay_out(&f, top, a, picture)) return false;
  picture->title = title_of(s, a, root, picture);
  for (int i = 0; i < picture->row_count && !failed(a->error); i++)
    if (picture->rows[i].span)
      picture->rows[i].note = note_on(s->connection, a, picture->rows[i].span);
  return !failed(a->error);
}

void trace_waterfall_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  enum { FORMAT_TEXT, FORMAT_SVG };
  enum { WANTED = NEED_TIMES | NEED_NAME | NEED_KIND | NEED_STATUS | NEED_SPENT | NEED_COST };
  error e;
  error_clear(&e);
  arena memory = {.error = &e};
  connection *c = sqlite3_user_data(context);
  trace_source s = {.connection = c,
                    .needs = (WANTED & source_allowed_needs(c)) | NEED_CRITICAL_PATH};
  int format = tree_choice(count > 1 ? arguments[1] : nullptr, "trace_waterfall: the format",
                           "text svg", &e);
  waterfall picture;
  if (!failed(&e) && lay_out(&s, &memory, arguments[0], &picture)) {
    buffer out = {};
    (format == FORMAT_SVG ? waterfall_write_svg : waterfall_write_text)(&out, &picture);
    buffer_result(&out, context);
  }
  if (failed(&e)) error_result(&e, context);
  source_free(&s);
  arena_free(&memory);
}
