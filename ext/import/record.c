/* Builds the one span record that every reader fills, and puts it in its stored form. */
#include <math.h>

#include "base/base64.h"
#include "base/number.h"
#include "import/job.h"

/* A resource and a scope are stored with each of their spans. */
enum { LARGEST_ORIGIN = 256 << 10 };

const char *const STATUS_NAMES[] = {"UNSET", "OK", "ERROR"};
static const char *const OTEL_KINDS[] = {"UNSPECIFIED", "INTERNAL", "SERVER",
                                         "CLIENT",      "PRODUCER", "CONSUMER"};

text record_hex(importer *job, text bytes) {
  char *hex = bytes.size ? arena_take(&job->work.memory, bytes.size * 2) : nullptr;
  if (!hex) return NO_TEXT;
  for (size_t i = 0; i < bytes.size * 2; i++)
    hex[i] = "0123456789abcdef"[(uint8_t)bytes.at[i / 2] >> (i % 2 ? 0 : 4) & 15];
  return (text){hex, bytes.size * 2};
}

text record_id(importer *job, text json, size_t bytes) {
  if (is_given(json) && json_type_of(json) != JSON_STRING)
    REFUSE(job, "an id must be a string, not %.*s", EXCERPT(json));
  text id = values_plain(&job->work, json);
  if (!id.size) return NO_TEXT;
  buffer *scratch = &job->work.scratch;
  if (id.size == (bytes + 2) / 3 * 4 && id.at[id.size - 1] == '=') {
    bool is_base64 = buffer_unbase64(scratch, id);
    text decoded = values_keep(&job->work);
    return is_base64 ? record_hex(job, decoded) : id;
  }
  size_t prefix = id.size == bytes * 2 + 2 && id.at[0] == '0' && id.at[1] == 'x' ? 2 : 0;
  char *lower = id.size - prefix == bytes * 2 ? arena_take(&job->work.memory, id.size) : nullptr;
  if (!lower) return id;
  for (size_t i = prefix; i < id.size; i++) {
    if (hex_digit(id.at[i]) < 0) return id;
    lower[i] = (char)(id.at[i] | 0x20);
  }
  return (text){lower + prefix, bytes * 2};
}

int64_t record_micros_of_nanos(uint64_t nanos) {
  return (int64_t)(nanos / 1000 + (nanos % 1000 >= 500));
}

int64_t record_time(importer *job, text json, const char *field) {
  if (!is_given(json)) return 0;
  int64_t micros, count;
  double number;
  if (values_to_integer(json, &count) && count >= INT64_C(100000000000000))
    return count < INT64_C(100000000000000000) ? count : record_micros_of_nanos((uint64_t)count);
  if (values_to_real(json, &number)
          ? timestamp_from_epoch(number, &micros)
          : timestamp_parse(values_plain(&job->work, json), &micros, nullptr))
    return micros;
  REFUSE(job, "%s is not a time: %.*s", field, EXCERPT(json));
  return 0;
}

/* -1 for a name that is not among `names`; 0 for such a number. */
static int enum_number(text json, const char *const *names, int count) {
  int64_t number;
  text whole = is_given(json) ? text_trim(unquoted(json)) : NO_TEXT;
  if (!whole.size) return 0;
  if (values_to_integer(json, &number)) return number > 0 && number < count ? (int)number : 0;
  size_t start = whole.size;
  while (start && is_letter(whole.at[start - 1])) start--;
  while (count-- && !text_is_name((text){whole.at + start, whole.size - start}, names[count])) {
  }
  return count;
}

span_status record_status(importer *job, text json) {
  int status = enum_number(json, STATUS_NAMES, COUNT_OF(STATUS_NAMES));
  if (status < 0) import_warn(job, "the unknown status %.*s was stored as UNSET", EXCERPT(json));
  return status < 0 ? STATUS_UNSET : (span_status)status;
}

int record_otel_kind(text json) {
  int kind = enum_number(json, OTEL_KINDS, COUNT_OF(OTEL_KINDS));
  return kind < 0 ? 0 : kind;
}

const char *record_kind(text name) {
  static const char *const KINDS[] = {"LLM",      "CHAIN",     "TOOL",   "AGENT",     "RETRIEVER",
                                      "RERANKER", "EMBEDDING", "PROMPT", "EVALUATOR", "GUARDRAIL"};
  for (size_t i = 0; name.size && i < COUNT_OF(KINDS); i++)
    if (text_is_name(name, KINDS[i])) return KINDS[i];
  return nullptr;
}

static void end_with_attributes(importer *job, buffer *out, bool even_if_empty) {
  if (even_if_empty || job->side.root.values_within) {
    buffer_string(out, ",\"attributes\":");
    attributes_write(&job->side, &job->side.root, out);
  }
  buffer_char(out, '}');
}

void record_event(importer *job, text name, int64_t time) {
  char stamp[TIMESTAMP_SIZE + 1];
  timestamp_format(time, stamp);
  stamp[10] = 'T';
  if (text_is(name, "exception")) attributes_offer(&job->side, "exception.message", TEXT("\"\""));
  json_write_after(&job->events, job->events.size ? ",{\"name\":" : "[{\"name\":", name);
  buffer_string(&job->events, ",\"timestamp\":\"");
  buffer_add(&job->events, stamp, time % MICROS_PER_SECOND ? TIMESTAMP_SIZE : TIMESTAMP_WHOLE_SIZE);
  buffer_string(&job->events, "+00:00\"");
  end_with_attributes(job, &job->events, true);
}

void record_link(importer *job, text trace_id, text span_id) {
  json_write_after(&job->links, job->links.size ? ",{\"trace_id\":" : "[{\"trace_id\":", trace_id);
  json_write_after(&job->links, ",\"span_id\":", span_id);
  end_with_attributes(job, &job->links, false);
}

void record_no_origin(importer *job) {
  job->resource.size = job->resource_project.size = job->scope.size = 0;
}

void record_resource(importer *job) {
  job->resource.size = job->resource_project.size = 0;
  if (job->side.root.values_within) attributes_write(&job->side, &job->side.root, &job->resource);
  text project = attributes_value(&job->side.root, "openinference.project.name");
  buffer_text(&job->resource_project, values_plain(&job->work, project));
}

void record_scope(importer *job, text name, text version) {
  job->scope.size = 0;
  if (!name.size && !version.size && !job->side.root.values_within) return;
  json_write_after(&job->scope, "{\"name\":", name);
  if (version.size) json_write_after(&job->scope, ",\"version\":", version);
  end_with_attributes(job, &job->scope, false);
}

static void make_count_whole(importer *job, attribute *count) {
  if (!count || !count->value.at) return;
  json_type type = json_type_of(count->value);
  int64_t whole = type == JSON_TRUE;
  double real;
  if (values_to_integer(count->value, &whole) || type == JSON_TRUE || type == JSON_FALSE)
    count->value = values_integer(&job->work, whole);
  else if (type == JSON_NUMBER && values_to_real(count->value, &real) && fabs(real) < 9e18)
    count->value = values_integer(&job->work, (int64_t)real);
}

static void make_input_text(importer *job) {
  attribute *input = attributes_find(&job->attributes.root, "input.value");
  if (!input || !input->value.at || input->value.at[0] == '"') return;
  if (text_is_among(input->value, "0 0.0 -0.0 false [] {}")) return;
  attributes_set(&job->attributes, TEXT("input.value"), values_as_string(&job->work, input->value));
  attributes_set(&job->attributes, TEXT("input.mime_type"), TEXT("\"application/json\""));
}

static void add_otel_attributes(importer *job) {
  attribute_tree *tree = &job->attributes;
  const span_record *span = &job->span;
  if (span->otel_kind > 0 && span->otel_kind < (int)COUNT_OF(OTEL_KINDS))
    attributes_offer(tree, "otel.span_kind",
                     values_string(&job->work, text_of(OTEL_KINDS[span->otel_kind])));
  if (span->trace_state.size)
    attributes_offer(tree, "otel.trace_state", values_string(&job->work, span->trace_state));
  attributes_offer(tree, "otel.resource", buffer_view(&job->resource));
  attributes_offer(tree, "otel.scope", buffer_view(&job->scope));
  attributes_offer(tree, "otel.links", buffer_view(&job->links));
}

static void complete_attributes(importer *job) {
  attribute_tree *tree = &job->attributes;
  text kind = job->span.exported_kind;
  if (record_kind(kind))
    attributes_offer(tree, "openinference.span.kind", values_string(&job->work, kind));
  vercel_convert(tree);
  gen_ai_convert(tree);
  attribute *counts = attributes_find(&tree->root, "llm.token_count");
  make_count_whole(job, attributes_find(counts, "prompt"));
  make_count_whole(job, attributes_find(counts, "completion"));
  make_count_whole(job, attributes_find(counts, "total"));
  make_input_text(job);
  add_otel_attributes(job);
}

static bool is_zeros(text id) {
  while (id.size && id.at[id.size - 1] == '0') id.size--;
  return !id.size;
}

void record_finish(importer *job) {
  span_record *span = &job->span;
  if (!span->span_id.size || !span->trace_id.size)
    REFUSE(job, "the span \"%.*s\" has no %s id", EXCERPT(span->name),
           span->span_id.size ? "trace" : "span");
  if (job->resource.size + job->scope.size > LARGEST_ORIGIN)
    error_set(job->error, SQLITE_TOOBIG, "a span's resource and scope are over 256 KB");
  if (is_zeros(span->parent_id) && span->parent_id.size != 1) span->parent_id = NO_TEXT;
  if (!span->start) import_warn(job, "a span with no start time was stored as starting in 1970");
  if (!span->end) span->end = span->start;
  buffer_string(&job->events, job->events.size ? "]" : "[]");
  if (job->links.size) buffer_char(&job->links, ']');
  if (job->events.failed || job->links.failed || job->resource.failed ||
      job->resource_project.failed || job->scope.failed)
    error_no_memory(job->error);
  if (store_begin(job) && import_continues(job)) {
    complete_attributes(job);
    writer_add_span(job);
  }
  *span = (span_record){};
  job->events.size = job->links.size = 0;
  attributes_clear(&job->attributes, false);
  arena_reset(&job->work.memory);
}
