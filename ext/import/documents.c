/* Tells a JSON document's format from its keys, and looks inside lists and API replies. */
#include "import/job.h"

enum { DEEPEST_WRAPPING = 8 };

enum {
  RESOURCE_SPANS,
  BATCHES,
  CONTEXT,
  SPAN_ID_COLUMN,
  SPANS,
  PROCESSES,
  SPAN_ID,
  TRACE_ID,
  SESSION_ID,
  NAME,
  ANNOTATOR_KIND,
  ATTRIBUTES,
  START_NANOS,
  START_TIME,
  METRICS,
  LOGS,
  RESULT, /* the wrappers are last */
  DATA,
  TRACE,
  TRACES,
  KEY_COUNT
};

static const char *const KEYS[KEY_COUNT] = {"resourcespans",
                                            "batches",
                                            "context",
                                            "context.spanid",
                                            "spans",
                                            "processes",
                                            "spanid",
                                            "traceid",
                                            "sessionid",
                                            "name",
                                            "annotatorkind",
                                            "attributes",
                                            "starttimeunixnano",
                                            "starttime",
                                            "resourcemetrics",
                                            "resourcelogs",
                                            "result",
                                            "data",
                                            "trace",
                                            "traces"};

static bool is_annotation(const text *found) {
  return found[NAME].at && (found[ANNOTATOR_KIND].at || found[RESULT].at) &&
         (found[SPAN_ID].at || found[TRACE_ID].at || found[SESSION_ID].at) && !found[START_TIME].at;
}

static bool is_jaeger_trace(const text *found) {
  json_items spans = json_items_of(found[SPANS]);
  return found[SPANS].at && (found[PROCESSES].at || (json_next_unmeasured(&spans) &&
                                                     json_member(spans.value, "operationName").at));
}

/* False if the object is in none of the formats. */
static bool read_known(importer *job, text object, const text *found) {
  if (json_type_of(found[SPAN_ID_COLUMN]) == JSON_OBJECT)
    span_object_read_columns(job, object);
  else if (found[SPAN_ID_COLUMN].at ||
           json_type_of(json_member(found[CONTEXT], "span_id")) == JSON_STRING)
    span_object_read(job, object);
  else if (found[START_NANOS].at && json_type_of(found[ATTRIBUTES]) != JSON_OBJECT)
    otlp_json_read_bare_span(job, object);
  else if (is_jaeger_trace(found))
    jaeger_read_trace(job, found[SPANS], found[PROCESSES]);
  else if (is_annotation(found))
    annotations_read(job, object);
  else
    return false;
  return true;
}

static void read_value(importer *job, text json, int depth);

static void read_object(importer *job, text object, int depth) {
  text found[KEY_COUNT] = {};
  bool is_empty = true, is_otlp = false;
  for (json_items members = json_items_of(object); json_next_unmeasured(&members);) {
    int key = key_among(members.key, KEYS, KEY_COUNT);
    text member = members.value;
    /* A request is read as it is met, which saves a pass over the commonest format. */
    bool is_request = key == RESOURCE_SPANS || key == BATCHES;
    const char *end =
        is_request ? otlp_json_read_resources(job, member) : json_skip(member.at, members.end);
    if (failed(job->error)) return;
    json_items_resume(&members, end);
    if (key < KEY_COUNT) found[key] = (text){member.at, (size_t)(end - member.at)};
    is_otlp |= is_request;
    is_empty = false;
  }
  bool is_other_signal = found[METRICS].at || found[LOGS].at;
  job->input.has_other_signals |= is_other_signal;
  if (is_other_signal && !is_otlp) return;
  if (is_otlp || is_empty || read_known(job, object, found)) {
    job->input.has_traces = true;
    return;
  }
  text inside = found[SPANS];
  for (int key = RESULT; key < KEY_COUNT && !json_is_container(inside); key++) inside = found[key];
  if (json_is_container(inside))
    read_value(job, inside, depth + 1);
  else
    input_refuse_format(job, "this JSON is in no format that can be imported");
}

static void read_value(importer *job, text json, int depth) {
  job->input.place = json.at;
  if (!json_is_container(json) || depth > DEEPEST_WRAPPING) {
    input_refuse_format(job, "this JSON is in no format that can be imported");
  } else if (json_type_of(json) == JSON_OBJECT) {
    read_object(job, json, depth);
    arena_reset(&job->work.memory);
  } else {
    job->input.has_traces |= !job->input.has_other_signals;
    for (json_items items = json_items_of(json); import_continues(job) && json_next(&items);)
      read_value(job, items.value, depth + 1);
  }
}

void documents_read(importer *job, text json) {
  read_value(job, json, 0);
}
