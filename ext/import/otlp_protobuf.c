/* Reads OTLP protobuf. A request is a run of ResourceSpans records, which are taken one at a time;
 * so requests may follow each other, bare or each after its length. */
#include <otlp.pb-c.h>

#include "base/base64.h"
#include "import/job.h"

enum { RECORD_TAG = 0x0A, LONGEST_VARINT = 10, LONGEST_HEADERS = 32 };

static text text_of_bytes(ProtobufCBinaryData bytes) {
  return (text){bytes.len ? (const char *)bytes.data : "", bytes.len};
}

static void *allocate(void *memory, size_t size) {
  return arena_take(memory, size);
}

static void leave_to_arena(void *, void *) {}

static void *unpack(importer *job, arena *memory, const ProtobufCMessageDescriptor *type,
                    text bytes) {
  if (failed(job->error)) return nullptr;
  ProtobufCAllocator allocator = {allocate, leave_to_arena, memory};
  void *message =
      protobuf_c_message_unpack(type, &allocator, bytes.size, (const uint8_t *)bytes.at);
  if (!message) REFUSE(job, "not a valid OTLP %s", type->short_name);
  return message;
}

/* Bytes that are not UTF-8 become U+FFFD. */
static text read_text(importer *job, ProtobufCBinaryData bytes) {
  return values_plain(&job->work, values_string(&job->work, text_of_bytes(bytes)));
}

static text read_any(importer *job, const Otlp__AnyValue *any, int depth);

static text read_container(importer *job, text bytes, bool has_keys, int depth) {
  if (depth > DEEPEST_NESTING)
    error_set(job->error, SQLITE_TOOBIG, "a value nests more than %d deep", DEEPEST_NESTING);
  arena *memory = &job->work.memory;
  const Otlp__Pairs *pairs =
      has_keys ? unpack(job, memory, &otlp__pairs__descriptor, bytes) : nullptr;
  const Otlp__Values *list =
      has_keys ? nullptr : unpack(job, memory, &otlp__values__descriptor, bytes);
  size_t count = pairs ? pairs->n_pairs : list ? list->n_values : 0;
  buffer out = {};
  buffer_char(&out, has_keys ? '{' : '[');
  for (size_t i = 0; i < count; i++) {
    if (i) buffer_char(&out, ',');
    if (pairs) {
      json_write_string(&out, text_of_bytes(pairs->pairs[i]->key));
      buffer_char(&out, ':');
    }
    buffer_text(&out, read_any(job, pairs ? pairs->pairs[i]->value : list->values[i], depth));
  }
  buffer_char(&out, has_keys ? '}' : ']');
  text json = arena_adopt(memory, &out);
  return failed(job->error) ? NO_TEXT : json;
}

static text read_any(importer *job, const Otlp__AnyValue *any, int depth) {
  workspace *w = &job->work;
  switch (any ? any->value_case : OTLP__ANY_VALUE__VALUE__NOT_SET) {
  case OTLP__ANY_VALUE__VALUE_STRING_VALUE:
    return values_string(w, text_of_bytes(any->string_value));
  case OTLP__ANY_VALUE__VALUE_BOOL_VALUE: return any->bool_value ? TEXT("true") : TEXT("false");
  case OTLP__ANY_VALUE__VALUE_INT_VALUE: return values_integer(w, any->int_value);
  case OTLP__ANY_VALUE__VALUE_DOUBLE_VALUE: return values_real(w, any->double_value);
  case OTLP__ANY_VALUE__VALUE_ARRAY_VALUE:
    return read_container(job, text_of_bytes(any->array_value), false, depth + 1);
  case OTLP__ANY_VALUE__VALUE_KVLIST_VALUE:
    return read_container(job, text_of_bytes(any->kvlist_value), true, depth + 1);
  case OTLP__ANY_VALUE__VALUE_BYTES_VALUE:
    buffer_base64(&w->scratch, text_of_bytes(any->bytes_value));
    return values_string(w, values_keep(w));
  default: return TEXT("null");
  }
}

static void read_attributes(importer *job, Otlp__Pair *const *pairs, size_t count,
                            attribute_tree *tree, bool is_flat) {
  attributes_clear(tree, is_flat);
  for (size_t i = 0; i < count; i++)
    attributes_set(tree, text_of_bytes(pairs[i]->key), read_any(job, pairs[i]->value, 0));
}

static text read_id(importer *job, ProtobufCBinaryData id) {
  return record_hex(job, text_of_bytes(id));
}

static void read_span(importer *job, text bytes) {
  const Otlp__Span *span = unpack(job, &job->work.memory, &otlp__span__descriptor, bytes);
  if (!span) return;
  /* A metric can decode as a span, with its name for an id. */
  if (!span->start && (span->trace_id.len != TRACE_ID_BYTES || span->span_id.len != SPAN_ID_BYTES))
    input_refuse_format(job, "this record is not a span");
  int status = span->status ? span->status->code : STATUS_UNSET;
  job->span = (span_record){
      .trace_id = read_id(job, span->trace_id),
      .span_id = read_id(job, span->span_id),
      .parent_id = read_id(job, span->parent_id),
      .name = read_text(job, span->name),
      .trace_state = text_of_bytes(span->trace_state),
      .otel_kind = span->kind,
      .status = status == STATUS_OK || status == STATUS_ERROR ? (span_status)status : STATUS_UNSET,
      .status_message = span->status ? read_text(job, span->status->message) : NO_TEXT,
      .start = record_micros_of_nanos(span->start),
      .end = record_micros_of_nanos(span->end)};
  read_attributes(job, span->attributes, span->n_attributes, &job->attributes, false);
  for (size_t i = 0; i < span->n_events; i++) {
    const Otlp__Event *event = span->events[i];
    read_attributes(job, event->attributes, event->n_attributes, &job->side, true);
    record_event(job, text_of_bytes(event->name), record_micros_of_nanos(event->time));
  }
  for (size_t i = 0; i < span->n_links; i++) {
    const Otlp__Link *link = span->links[i];
    read_attributes(job, link->attributes, link->n_attributes, &job->side, false);
    record_link(job, read_id(job, link->trace_id), read_id(job, link->span_id));
  }
  record_finish(job);
}

static void read_scopes(importer *job, Otlp__ScopeSpans *const *groups, size_t count) {
  static const Otlp__Scope NO_SCOPE = OTLP__SCOPE__INIT;
  for (size_t i = 0; i < count && !failed(job->error); i++) {
    const Otlp__Scope *scope = groups[i]->scope ? groups[i]->scope : &NO_SCOPE;
    read_attributes(job, scope->attributes, scope->n_attributes, &job->side, false);
    record_scope(job, text_of_bytes(scope->name), text_of_bytes(scope->version));
    for (size_t k = 0; k < groups[i]->n_spans; k++)
      read_span(job, text_of_bytes(groups[i]->spans[k]));
  }
}

static void read_record(importer *job, text bytes) {
  arena memory = {.error = job->error};
  const Otlp__ResourceSpans *record =
      unpack(job, &memory, &otlp__resource_spans__descriptor, bytes);
  if (record) {
    const Otlp__Pairs *resource = record->resource;
    read_attributes(job, resource ? resource->pairs : nullptr, resource ? resource->n_pairs : 0,
                    &job->side, false);
    record_resource(job);
    read_scopes(job, record->scopes, record->n_scopes);
    read_scopes(job, record->older_scopes, record->n_older_scopes);
  }
  arena_reset(&job->work.memory);
  arena_free(&memory);
}

static bool take_byte(text *rest, uint8_t *byte) {
  if (!rest->size) return false;
  *byte = (uint8_t)*rest->at++;
  rest->size--;
  return true;
}

static bool take_varint(text *rest, uint64_t *number) {
  uint8_t byte = 0x80;
  *number = 0;
  for (int i = 0; i < LONGEST_VARINT && byte & 0x80 && take_byte(rest, &byte); i++)
    *number |= (uint64_t)(byte & 0x7F) << 7 * i;
  return byte < 0x80;
}

/* The length before a request. gRPC's has a flag first, which is set if it is compressed. */
static bool take_frame(text *rest, protobuf_framing framing, uint64_t *size) {
  uint8_t byte = 0;
  *size = framing == FRAME_NONE ? UINT64_MAX : 0;
  if (framing == FRAME_NONE) return true;
  if (framing == FRAME_VARINT) return take_varint(rest, size);
  if (framing == FRAME_GRPC && (!take_byte(rest, &byte) || byte)) return false;
  for (int i = 0; i < 4; i++) {
    if (!take_byte(rest, &byte)) return false;
    *size = *size << 8 | byte;
  }
  return true;
}

/* The header of a record that fits in what is left of its request, from which it is deducted. */
static bool take_header(text *rest, uint64_t *frame_left, uint64_t *size) {
  size_t before = rest->size;
  uint8_t tag;
  if (!take_byte(rest, &tag) || tag != RECORD_TAG || !take_varint(rest, size)) return false;
  uint64_t header = before - rest->size;
  if (header > *frame_left || *size > *frame_left - header) return false;
  *frame_left -= header + *size;
  return true;
}

bool otlp_protobuf_recognize(importer *job, text head) {
  /* A record's tag is also a line feed, but no JSON has the tag of a second field. */
  if (!memchr(head.at, 0x12, head.size)) return false;
  for (int framing = FRAME_NONE; framing <= FRAME_GRPC; framing++) {
    text rest = head;
    uint64_t frame, size;
    uint8_t tag;
    if (!take_frame(&rest, (protobuf_framing)framing, &frame) ||
        !take_header(&rest, &frame, &size) || !take_byte(&rest, &tag) ||
        (tag != 0x0A && tag != 0x12))
      continue;
    job->input.framing = (protobuf_framing)framing;
    return job->input.has_traces = true;
  }
  return false;
}

size_t otlp_protobuf_read(importer *job, text bytes, bool is_last) {
  input_state *input = &job->input;
  text rest = bytes;
  while ((is_last ? rest.size > 0 : rest.size >= LONGEST_HEADERS) && import_continues(job)) {
    text ahead = rest;
    uint64_t frame_left = input->frame_left, size = 0;
    bool is_whole = frame_left ? take_header(&ahead, &frame_left, &size)
                               : take_frame(&ahead, input->framing, &frame_left);
    if (size >= IMPORT_LARGEST_DOCUMENT - LONGEST_HEADERS) is_whole = false;
    if (is_whole && size > ahead.size && !is_last) break;
    if (!is_whole || size > ahead.size)
      REFUSE(job, is_whole || !ahead.size ? "the file ends inside a record"
                                          : "not the start of a record of up to 1 GB");
    else if (size)
      read_record(job, (text){ahead.at, size});
    if (failed(job->error)) break;
    input->frame_left = frame_left;
    rest = (text){ahead.at + size, ahead.size - size};
  }
  if (is_last && input->framing != FRAME_NONE && input->frame_left)
    REFUSE(job, "the file ends inside a request");
  size_t taken = bytes.size - rest.size;
  char place[48];
  sqlite3_snprintf(sizeof place, place, "protobuf at byte %lld", input->offset + (long long)taken);
  if (failed(job->error)) input_blame(job, place, 0);
  return taken;
}
