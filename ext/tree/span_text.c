/* span_text(span): one span, laid out for reading. What a policy hides is left out. */
#include <math.h>

#include "base/time_bounds.h"
#include "base/unicode.h"
#include "catalog/policy.h"
#include "tree/attributes.h"
#include "tree/details.h"
#include "tree/figures.h"
#include "tree/messages.h"
#include "tree/outline.h"
#include "tree/source.h"
#include "tree/tree.h"

enum {
  SPAN_ID,
  PARENT_ID,
  NAME,
  KIND,
  START,
  END,
  STATUS,
  MESSAGE,
  ATTRIBUTES,
  EVENTS,
  CELL_COUNT
};
static const char CELL_NAMES[] =
    "span_id parent_id name span_kind start_time end_time status_code status_message "
    "attributes events";

typedef struct {
  connection *connection;
  arena *memory;
  buffer out;
  text cells[CELL_COUNT];
  size_t section_start, section_body;
} page;

/* Where instrumentation puts one side of a call, best first. */
typedef struct {
  const char *title, *messages, *value;
} side;

static const side INPUT = {
    "Input", "llm.input_messages gen_ai.input.messages gen_ai.prompt ai.prompt.messages",
    "input.value llm.prompts gen_ai.tool.call.arguments ai.toolCall.args ai.prompt "
    "traceloop.entity.input gen_ai.prompt reranker.query"};
static const side OUTPUT = {
    "Output", "llm.output_messages gen_ai.output.messages gen_ai.completion",
    "output.value llm.choices gen_ai.tool.call.result ai.toolCall.result ai.response.text "
    "ai.response.toolCalls ai.response.object traceloop.entity.output gen_ai.completion"};

static void open_section(page *p, const char *title) {
  p->section_start = p->out.size;
  buffer_format(&p->out, "\n== %s ==\n", title);
  p->section_body = p->out.size;
}

/* Takes back the heading of an empty section. Gives whether the section stays. */
static bool close_section(page *p) {
  if (p->out.size == p->section_body) p->out.size = p->section_start;
  return p->out.size > p->section_start;
}

/* Writes nothing, not even `before`, when there is nothing to say. */
static void write_piece(page *p, const char *before, text untrusted) {
  if (!untrusted.size) return;
  buffer_string(&p->out, before);
  unicode_write_line(&p->out, untrusted, SIZE_MAX);
}

static void end_line(page *p) {
  if (p->out.size && p->out.at[p->out.size - 1] != '\n') buffer_char(&p->out, '\n');
}

static void write_fact(page *p, const char *label, text untrusted) {
  write_piece(p, label, untrusted);
  end_line(p);
}

/* The same for text that may run over several lines. */
static void write_prose(page *p, const char *label, text untrusted) {
  if (untrusted.size) buffer_string(&p->out, label);
  unicode_write_block(&p->out, untrusted);
  end_line(p);
}

static text attribute_text(page *p, const char *keys) {
  return outline_plain(p->memory, attribute_among(p->cells[ATTRIBUTES], keys));
}

static void write_usage(page *p, trace_source *s, int64_t span) {
  span_node node;
  if (!source_read_span(s, span, p->memory, &node)) return;
  const double *own = node.amounts;
  if (own[AMOUNT_SPENT_PROMPT] != 0 || own[AMOUNT_SPENT_COMPLETION] != 0)
    buffer_format(&p->out, "tokens: %s prompt, %s completion\n",
                  figure_count(own[AMOUNT_SPENT_PROMPT]).text,
                  figure_count(own[AMOUNT_SPENT_COMPLETION]).text);
  else if (own[AMOUNT_SPENT] > 0)
    buffer_format(&p->out, "tokens: %s\n", figure_count(own[AMOUNT_SPENT]).text);
  if (!isnan(own[AMOUNT_COST]))
    buffer_format(&p->out, "cost: %s\n", figure_cost(own[AMOUNT_COST]).text);
}

static void write_head(page *p, text trace_id) {
  const text *cells = p->cells;
  write_piece(p, "", cells[NAME]);
  write_piece(p, cells[NAME].size ? " (" : "(", cells[KIND]);
  if (cells[KIND].size) buffer_char(&p->out, ')');
  end_line(p);
  write_piece(p, "span: ", cells[SPAN_ID]);
  write_fact(p, ", below ", cells[PARENT_ID]);
  write_fact(p, "trace: ", trace_id);
  int64_t start, end;
  write_piece(p, "start: ", cells[START]);
  if ((source_allowed_needs(p->connection) & NEED_END) &&
      time_of_value(text_value(cells[START]), &start, nullptr) &&
      time_of_value(text_value(cells[END]), &end, nullptr))
    buffer_format(&p->out, " UTC, for %s", figure_duration(end - start).text);
  end_line(p);
  write_piece(p, "status: ", cells[STATUS]);
  write_prose(p, cells[STATUS].size ? ", " : "status: ", cells[MESSAGE]);
  write_fact(
      p, "model: ",
      attribute_text(
          p, "llm.model_name embedding.model_name reranker.model_name gen_ai.request.model"));
  write_fact(p, "tool: ", attribute_text(p, "tool.name"));
}

/* Beside messages, the value is mostly the same again: the raw request or response, or one of the
 * messages. Only plain text that says something else is added to them. */
static bool write_side(page *p, const side *s) {
  arena *a = p->memory;
  open_section(p, s->title);
  text messages = outline_unwrap(a, attribute_among(p->cells[ATTRIBUTES], s->messages));
  text whole = outline_unwrap(a, attribute_among(p->cells[ATTRIBUTES], s->value));
  if (json_type_of(messages) != JSON_ARRAY || !messages_write(&p->out, a, messages)) {
    if (whole.size) p->out.size = p->section_body;
    outline_write(&p->out, a, whole);
  } else if (json_type_of(whole) == JSON_STRING &&
             !memmem(messages.at, messages.size, whole.at + 1, whole.size - 2)) {
    buffer_string(&p->out, "\n[value]\n");
    outline_write(&p->out, a, whole);
  }
  return close_section(p);
}

static bool write_documents(page *p) {
  arena *a = p->memory;
  open_section(p, "Documents");
  json_items items = json_items_of(
      attribute_among(p->cells[ATTRIBUTES], "retrieval.documents reranker.output_documents"));
  for (int position = 0; !items.is_object && json_next(&items); position++) {
    buffer_format(&p->out, "%s[%d]", position ? "\n" : "", position);
    write_piece(p, " ", outline_plain(a, attribute_json(items.value, "document.id")));
    write_fact(p, " score ", outline_plain(a, attribute_json(items.value, "document.score")));
    outline_write(&p->out, a, attribute_json(items.value, "document.content"));
  }
  return close_section(p);
}

static void write_exception(page *p, text attributes) {
  arena *a = p->memory;
  text type = outline_plain(a, attribute_json(attributes, "exception.type"));
  text message = outline_plain(a, attribute_json(attributes, "exception.message"));
  open_section(p, "Exception");
  write_piece(p, "", type);
  write_prose(p, type.size ? ": " : "", message);
  outline_write(&p->out, a, attribute_json(attributes, "exception.stacktrace"));
  close_section(p);
}

static void write_events(page *p) {
  bool has_exception = false;
  for (json_items events = json_items_of(p->cells[EVENTS]); json_next(&events);) {
    text name = outline_plain(p->memory, json_member(events.value, "name"));
    text attributes = json_member(events.value, "attributes");
    if (text_is(name, "exception")) {
      has_exception = true;
      write_exception(p, attributes);
    } else {
      write_piece(p, "\n== Event: ", name.size ? name : TEXT("unnamed"));
      buffer_string(&p->out, " ==\n");
      if (attributes.size > 2) outline_write(&p->out, p->memory, attributes);
    }
  }
  if (!has_exception) write_exception(p, p->cells[ATTRIBUTES]);
}

static text annotation_cell(page *p, sqlite3_stmt *row, int column) {
  bool is_null = sqlite3_column_type(row, column) == SQLITE_NULL;
  text cell = text_of_column(row, column);
  if (!cell.at && !is_null) error_no_memory(p->memory->error);
  return cell;
}

static void write_annotations(page *p, int64_t span) {
  enum { TITLE, LABEL, SCORE, ANNOTATOR, EXPLANATION, COLUMN_COUNT };
  static const char *const COLUMNS[] = {"name", "label", "score", "annotator_kind", "explanation"};
  connection *c = p->connection;
  error *e = p->memory->error;
  if (!source_can_read(c, "span_annotations", "span_rowid", e) ||
      !source_can_read(c, "span_annotations", "name", e))
    return;
  buffer sql = {};
  for (int i = 0; i < COLUMN_COUNT; i++)
    buffer_format(&sql, "%s %s", i ? "," : "SELECT",
                  source_can_read(c, "span_annotations", COLUMNS[i], e) ? COLUMNS[i] : "NULL");
  buffer_format(&sql, " FROM main.span_annotations WHERE span_rowid = %lld ORDER BY name",
                (long long)span);
  sqlite3_stmt *rows;
  connection_prepare(c, buffer_terminate(&sql), &rows, e);
  open_section(p, "Annotations");
  while (!failed(e) && connection_step(c, rows, e)) {
    text name = annotation_cell(p, rows, TITLE), label = annotation_cell(p, rows, LABEL);
    if (!policy_allows_annotation(c->policy, name)) continue;
    write_piece(p, "", name);
    write_piece(p, ": ", label);
    write_piece(p, label.size ? ", score " : ": score ", annotation_cell(p, rows, SCORE));
    write_fact(p, ", by ", annotation_cell(p, rows, ANNOTATOR));
    write_prose(p, "  ", annotation_cell(p, rows, EXPLANATION));
  }
  close_section(p);
  sqlite3_finalize(rows);
  buffer_free(&sql);
}

static void write_page(page *p, trace_source *s, place at) {
  arena *a = p->memory;
  if (!details_read(p->connection, a, at.span, CELL_NAMES, p->cells)) return;
  bool shows_trace = source_can_read(p->connection, "traces", "trace_id", a->error);
  write_head(p, shows_trace ? source_trace_id(s, at.trace, a) : NO_TEXT);
  write_usage(p, s, at.span);
  bool has_content = write_side(p, &INPUT);
  has_content |= write_side(p, &OUTPUT);
  has_content |= write_documents(p);
  /* A span that follows no convention that we know may still have something to say. */
  if (!has_content && p->cells[ATTRIBUTES].size > 2) {
    open_section(p, "Attributes");
    outline_write(&p->out, a, p->cells[ATTRIBUTES]);
  }
  write_events(p);
  write_annotations(p, at.span);
}

void span_text_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  error e;
  error_clear(&e);
  arena memory = {.error = &e};
  page p = {.connection = sqlite3_user_data(context), .memory = &memory};
  trace_source s = {.connection = p.connection,
                    .needs = source_allowed_needs(p.connection) & (NEED_SPENT | NEED_COST)};
  place at;
  if (source_find_root(&s, arguments[0], &at, &e)) {
    if (at.is_span) {
      write_page(&p, &s, at);
      buffer_result(&p.out, context);
    } else {
      error_set(&e, SQLITE_ERROR, "span_text() takes a span, and this is the id of a trace");
      error_hint(&e, "trace_waterfall() shows a trace, and spans_tree() lists its spans");
    }
  }
  if (failed(&e)) error_result(&e, context);
  source_free(&s);
  arena_free(&memory);
}
