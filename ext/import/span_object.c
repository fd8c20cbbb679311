/* Reads the spans that Python tools write: Phoenix's REST and dataframe exports, and the console
 * exporter's. They share their field names; a dataframe spreads `context` and `attributes` over
 * dotted columns. */
#include "import/job.h"

/* The longest key that is taken apart, since it is copied for each of its members. */
enum { LONGEST_SPREAD_KEY = 1024 };

static bool is_spread(text key, text json) {
  if (key.size > LONGEST_SPREAD_KEY || attributes_key_holds_json(key)) return false;
  if (text_is(key, "input.value") || text_is(key, "output.value")) return false;
  json_items items = json_items_of(json);
  if (!json_next_unmeasured(&items)) return false;
  if (items.is_object) return true;
  /* A dataframe lists messages and documents as objects with dotted keys. */
  json_items members = json_items_of(items.value);
  return members.is_object && json_next_unmeasured(&members) &&
         memchr(members.key.at, '.', members.key.size);
}

/* An export has attributes that are already nested in part, to be merged with the dotted ones. */
static void set_spread(importer *job, text key, text json, int depth) {
  workspace *w = &job->work;
  if (!is_given(json)) return;
  if (depth == DEEPEST_NESTING || !is_spread(key, json)) {
    attributes_set(&job->attributes, key, values_stored(w, json));
    return;
  }
  json_items items = json_items_of(json);
  for (int64_t i = 0; !failed(job->error) && json_next(&items); i++) {
    text part = items.is_object ? values_plain(w, items.key) : values_integer(w, i);
    buffer_text(&w->scratch, key);
    if (key.size) buffer_char(&w->scratch, '.');
    buffer_text(&w->scratch, part);
    set_spread(job, values_keep(w), items.value, depth + 1);
  }
}

static void set_side(importer *job, text object, bool is_flat) {
  attributes_clear(&job->side, is_flat);
  attributes_set_members(&job->side, object);
}

static text id_in(importer *job, text context, const char *key, size_t bytes) {
  return record_id(job, json_member(context, key), bytes);
}

static void read_events(importer *job, text events) {
  for (json_items items = json_items_of(events); !failed(job->error) && json_next(&items);) {
    text found[3];
    pick_members(items.value, (const char *const[]){"name", "timestamp", "attributes"}, 3, found);
    set_side(job, found[2], true);
    record_event(job, values_plain(&job->work, found[0]), record_time(job, found[1], "timestamp"));
  }
}

static void read_links(importer *job, text links) {
  for (json_items items = json_items_of(links); !failed(job->error) && json_next(&items);) {
    text context = json_member(items.value, "context");
    set_side(job, json_member(items.value, "attributes"), false);
    record_link(job, id_in(job, context, "trace_id", TRACE_ID_BYTES),
                id_in(job, context, "span_id", SPAN_ID_BYTES));
  }
}

static void read_context(importer *job, text context) {
  job->span.trace_id = id_in(job, context, "trace_id", TRACE_ID_BYTES);
  job->span.span_id = id_in(job, context, "span_id", SPAN_ID_BYTES);
  text state = values_plain(&job->work, json_member(context, "trace_state"));
  if (!text_is(state, "[]")) job->span.trace_state = state;
}

static void read_status(importer *job, text status) {
  job->span.status =
      record_status(job, status.at[0] == '{' ? json_member(status, "status_code") : status);
  text description = values_plain(&job->work, json_member(status, "description"));
  if (description.at) job->span.status_message = description;
}

static void read_resource(importer *job, text resource) {
  text attributes = json_member(resource, "attributes");
  set_side(job, attributes.at ? attributes : resource, false);
  record_resource(job);
}

static void read_attributes(importer *job, text attributes) {
  attributes = values_parsed(&job->work, attributes);
  if (json_type_of(attributes) != JSON_OBJECT) REFUSE(job, "attributes must be an object");
  for (json_items members = json_items_of(attributes); !failed(job->error) && json_next(&members);)
    set_spread(job, values_plain(&job->work, members.key), members.value, 0);
}

static void read_column(importer *job, text quoted_key, text json) {
  const text PREFIX = TEXT("attributes.");
  text key = values_plain(&job->work, quoted_key);
  if (key.size > PREFIX.size && memcmp(key.at, PREFIX.at, PREFIX.size) == 0)
    set_spread(job, (text){key.at + PREFIX.size, key.size - PREFIX.size}, json, 0);
}

static void read_field(importer *job, text key, text json) {
  enum {
    NAME,
    CONTEXT,
    TRACE,
    SPAN,
    PARENT,
    START,
    END,
    KIND,
    OTEL_KIND,
    STATUS,
    CODE,
    MESSAGE,
    ATTRIBUTES,
    EVENTS,
    LINKS,
    RESOURCE,
    COUNT
  };
  static const char *const KEYS[COUNT] = {
      "name",       "context",   "context.traceid", "context.spanid",
      "parentid",   "starttime", "endtime",         "spankind",
      "kind",       "status",    "statuscode",      "statusmessage",
      "attributes", "events",    "links",           "resource"};
  span_record *span = &job->span;
  if (!is_given(json)) return;
  switch (key_among(key, KEYS, COUNT)) {
  case NAME: span->name = values_plain(&job->work, json); break;
  case CONTEXT: read_context(job, json); break;
  case TRACE: span->trace_id = record_id(job, json, TRACE_ID_BYTES); break;
  case SPAN: span->span_id = record_id(job, json, SPAN_ID_BYTES); break;
  case PARENT: span->parent_id = record_id(job, json, SPAN_ID_BYTES); break;
  case START: span->start = record_time(job, json, "start_time"); break;
  case END: span->end = record_time(job, json, "end_time"); break;
  case KIND: span->exported_kind = values_plain(&job->work, json); break;
  case OTEL_KIND: span->otel_kind = record_otel_kind(json); break;
  case STATUS:
  case CODE: read_status(job, json); break;
  case MESSAGE: span->status_message = values_plain(&job->work, json); break;
  case ATTRIBUTES: read_attributes(job, json); break;
  case EVENTS: read_events(job, values_parsed(&job->work, json)); break;
  case LINKS: read_links(job, json); break;
  case RESOURCE: read_resource(job, json); break;
  default: read_column(job, key, json);
  }
}

static void finish(importer *job) {
  if (!job->span.start) REFUSE(job, "the span \"%.*s\" has no start_time", EXCERPT(job->span.name));
  record_finish(job);
}

void span_object_read(importer *job, text object) {
  record_no_origin(job);
  for (json_items members = json_items_of(object); !failed(job->error) && json_next(&members);)
    read_field(job, members.key, members.value);
  finish(job);
}

/* to_json() by default writes an object for each column, with the rows in one order. */
void span_object_read_columns(importer *job, text columns) {
  struct column {
    text name;
    json_items cells;
  } *all = nullptr;
  int count = 0;
  arena memory = {.error = job->error};
  for (json_items members = json_items_of(columns); json_next(&members);) {
    struct column *added = ARENA_PUSH(&memory, all, count);
    if (!added) break;
    *added = (struct column){members.key, json_items_of(members.value)};
  }
  record_no_origin(job);
  for (bool has_row = true; has_row && count && !failed(job->error);) {
    for (int i = 0; i < count && !failed(job->error); i++) {
      bool has_cell = json_next(&all[i].cells);
      if (!i) has_row = has_cell;
      if (has_cell != has_row || (has_row && !text_equal(all[i].cells.key, all[0].cells.key)))
        REFUSE(job, "the column %.*s has other rows than the first", EXCERPT(all[i].name));
      else if (has_row)
        read_field(job, all[i].name, all[i].cells.value);
    }
    if (has_row) finish(job);
  }
  arena_free(&memory);
}
