/* Reads a trace in the JSON of Jaeger's query API and its download button. */
#include "import/job.h"

/* Jaeger leaves out an id's leading zeros. */
static text read_id(importer *job, text json, size_t bytes) {
  text digits = unquoted(json);
  bool is_short_hex = json_type_of(json) == JSON_STRING && digits.size && digits.size < bytes * 2;
  for (size_t i = 0; is_short_hex && i < digits.size; i++)
    is_short_hex = hex_digit(digits.at[i]) >= 0;
  if (!is_short_hex) return record_id(job, json, bytes);
  buffer_add(&job->work.scratch, "\"00000000000000000000000000000000", 1 + bytes * 2 - digits.size);
  buffer_add(&job->work.scratch, digits.at, digits.size + 1);
  return record_id(job, values_keep(&job->work), bytes);
}

static int64_t read_micros(importer *job, text json, const char *field) {
  double micros = 0;
  if (is_given(json) && !(values_to_real(json, &micros) && micros >= 0 && micros < 1e17)) {
    REFUSE(job, "%s is not a count of microseconds: %.*s", field, EXCERPT(json));
    return 0;
  }
  return (int64_t)micros;
}

static bool next_tag(importer *job, json_items *tags, text *key, text *json) {
  if (failed(job->error) || !json_next(tags)) return false;
  text found[3];
  pick_members(tags->value, (const char *const[]){"key", "type", "value"}, 3, found);
  text type = unquoted(found[1]), word = unquoted(found[2]);
  int64_t integer;
  double real;
  *key = values_plain(&job->work, found[0]);
  if (text_is(type, "int64") && values_to_integer(found[2], &integer))
    *json = values_integer(&job->work, integer);
  else if (text_is(type, "float64") && values_to_real(found[2], &real))
    *json = values_real(&job->work, real);
  else if (text_is(type, "bool") && (text_is(word, "true") || text_is(word, "false")))
    *json = word;
  else
    *json = values_stored(&job->work, found[2]);
  return true;
}

/* Some tags stand for fields that Jaeger's spans lack. */
static void read_tags(importer *job, text list) {
  span_record *span = &job->span;
  text key, json, scope = NO_TEXT, version = NO_TEXT;
  for (json_items tags = json_items_of(list); next_tag(job, &tags, &key, &json);) {
    if (text_is(key, "span.kind") && record_otel_kind(json)) {
      span->otel_kind = record_otel_kind(json);
    } else if (text_is(key, "error") && text_is_name(unquoted(json), "true")) {
      span->status = STATUS_ERROR;
    } else if (text_is(key, "otel.status_code")) {
      if (span->status != STATUS_ERROR) span->status = record_status(job, json);
    } else if (text_is(key, "otel.status_description")) {
      span->status_message = values_plain(&job->work, json);
    } else if (text_is(key, "otel.scope.name") || text_is(key, "otel.library.name")) {
      scope = values_plain(&job->work, json);
    } else if (text_is(key, "otel.scope.version") || text_is(key, "otel.library.version")) {
      version = values_plain(&job->work, json);
    } else if (text_is(key, "w3c.tracestate")) {
      span->trace_state = values_plain(&job->work, json);
    } else {
      attributes_set(&job->attributes, key, json);
    }
  }
  attributes_clear(&job->side, false);
  record_scope(job, scope, version);
}

static void read_logs(importer *job, text list) {
  for (json_items logs = json_items_of(list); !failed(job->error) && json_next(&logs);) {
    text key, json, name = NO_TEXT;
    attributes_clear(&job->side, true);
    json_items fields = json_items_of(json_member(logs.value, "fields"));
    while (next_tag(job, &fields, &key, &json))
      if (text_is(key, "event") && !name.at)
        name = values_plain(&job->work, json);
      else
        attributes_set(&job->side, key, json);
    record_event(job, name, read_micros(job, json_member(logs.value, "timestamp"), "timestamp"));
  }
}

/* The parent is the first CHILD_OF in the same trace, else the first of any type there. */
static void read_references(importer *job, text list) {
  enum { CHILD_OF, ANY_TYPE, LINKS };
  span_record *span = &job->span;
  for (int pass = CHILD_OF; pass <= LINKS; pass++)
    for (json_items items = json_items_of(list); !failed(job->error) && json_next(&items);) {
      text found[3];
      pick_members(items.value, (const char *const[]){"reftype", "traceid", "spanid"}, 3, found);
      text trace_id = found[1].at ? read_id(job, found[1], TRACE_ID_BYTES) : span->trace_id;
      text span_id = read_id(job, found[2], SPAN_ID_BYTES);
      bool is_here = text_equal(trace_id, span->trace_id);
      if (pass == LINKS && !(is_here && text_equal(span_id, span->parent_id))) {
        attributes_clear(&job->side, false);
        record_link(job, trace_id, span_id);
      } else if (is_here && !span->parent_id.at &&
                 (pass == ANY_TYPE || text_is(unquoted(found[0]), "CHILD_OF"))) {
        span->parent_id = span_id;
      }
    }
}

static void read_process(importer *job, text process) {
  text key, json;
  attributes_clear(&job->side, false);
  attributes_set(&job->side, TEXT("service.name"),
                 values_stored(&job->work, json_member(process, "serviceName")));
  json_items tags = json_items_of(json_member(process, "tags"));
  while (next_tag(job, &tags, &key, &json)) attributes_set(&job->side, key, json);
  record_resource(job);
}

static void read_span(importer *job, text object, item_map *processes) {
  enum {
    TRACE,
    SPAN,
    PARENT,
    NAME,
    START,
    DURATION,
    REFERENCES,
    TAGS,
    LOGS,
    PROCESS,
    PROCESS_ID,
    COUNT
  };
  static const char *const KEYS[COUNT] = {"traceid",   "spanid",   "parentspanid", "operationname",
                                          "starttime", "duration", "references",   "tags",
                                          "logs",      "process",  "processid"};
  text found[COUNT];
  pick_members(object, KEYS, COUNT, found);
  job->input.place = object.at;
  span_record *span = &job->span;
  span->trace_id = read_id(job, found[TRACE], TRACE_ID_BYTES);
  span->span_id = read_id(job, found[SPAN], SPAN_ID_BYTES);
  span->name = values_plain(&job->work, found[NAME]);
  span->start = read_micros(job, found[START], "startTime");
  span->end = span->start + read_micros(job, found[DURATION], "duration");
  read_references(job, found[REFERENCES]);
  if (!span->parent_id.at) span->parent_id = read_id(job, found[PARENT], SPAN_ID_BYTES);
  read_tags(job, found[TAGS]);
  read_logs(job, found[LOGS]);
  const text *named = map_item(job, processes, found[PROCESS_ID], sizeof *named);
  read_process(job, named && !is_given(found[PROCESS]) ? *named : found[PROCESS]);
  record_finish(job);
}

void jaeger_read_trace(importer *job, text spans, text processes) {
  item_map by_id = {};
  for (json_items members = json_items_of(processes); json_next(&members);) {
    text *process = map_item(job, &by_id, members.key, sizeof *process);
    if (process) *process = members.value;
  }
  if (is_given(spans) && json_type_of(spans) != JSON_ARRAY) REFUSE(job, "spans must be a list");
  for (json_items items = json_items_of(spans); !failed(job->error) && json_next(&items);)
    read_span(job, items.value, &by_id);
  map_free(&by_id);
}
