/* Reads OTLP/JSON as tools really write it. To pass over the text only once, a reader here takes
 * a value that runs on to the end of the document, and gives that value's own end. */
#include "base/number.h"
#include "import/job.h"

typedef const char *item_reader(importer *job, text item, void *context);

static const char *end_of(text json) {
  return json_skip(json.at, json.at + json.size);
}

static text measured(text json) {
  return (text){json.at, (size_t)(end_of(json) - json.at)};
}

static const char *read_list(importer *job, text list, const char *what, item_reader *read,
                             void *context) {
  if (!list.size) return nullptr;
  if (list.at[0] == 'n') return end_of(list);
  json_items items = json_items_of(list);
  if (list.at[0] != '[') REFUSE(job, "%s must be a list", what);
  while (!failed(job->error) && json_next_unmeasured(&items)) {
    if (items.value.at[0] != '{') REFUSE(job, "each item of %s must be an object", what);
    if (!failed(job->error)) json_items_resume(&items, read(job, items.value, context));
  }
  return failed(job->error) ? nullptr : items.at + 1;
}

/* The end of an object whose members have all been read. */
static const char *closed(importer *job, const json_items *members) {
  return failed(job->error) ? nullptr : members->at + 1;
}

static const char *read_any(importer *job, text any, int depth, text *json);

static const char *read_pair(importer *job, text pair, int depth, text *key, text *json) {
  *key = TEXT("\"\"");
  *json = NO_TEXT;
  json_items members = json_items_of(pair);
  while (!failed(job->error) && json_next_unmeasured(&members)) {
    if (key_is(members.key, "value")) {
      json_items_resume(&members, read_any(job, members.value, depth, json));
      continue;
    }
    text member = measured(members.value);
    if (member.at[0] == '"' && key_is(members.key, "key")) *key = member;
    json_items_resume(&members, member.at + member.size);
  }
  return closed(job, &members);
}

/* An array or a key-value list that is being written. */
typedef struct {
  buffer out;
  int depth;
  bool has_keys;
} container;

static const char *read_element(importer *job, text item, void *context) {
  container *list = context;
  text key = NO_TEXT, json = NO_TEXT;
  const char *end = list->has_keys ? read_pair(job, item, list->depth, &key, &json)
                                   : read_any(job, item, list->depth, &json);
  if (list->out.size > 1) buffer_char(&list->out, ',');
  buffer_text(&list->out, values_stored(&job->work, key));
  if (list->has_keys) buffer_char(&list->out, ':');
  buffer_text(&list->out, json.size ? json : TEXT("null"));
  return end;
}

static text read_container(importer *job, text holder, bool has_keys, int depth) {
  if (depth > DEEPEST_NESTING) {
    error_set(job->error, SQLITE_TOOBIG, "a value nests more than %d deep", DEEPEST_NESTING);
    return NO_TEXT;
  }
  container list = {.depth = depth, .has_keys = has_keys};
  buffer_char(&list.out, has_keys ? '{' : '[');
  read_list(job, holder.at[0] == '[' ? holder : json_member(holder, "values"), "values",
            read_element, &list);
  buffer_char(&list.out, has_keys ? '}' : ']');
  return arena_adopt(&job->work.memory, &list.out);
}

enum { STRING, INTEGER, DOUBLE, BOOLEAN, ARRAY, PAIRS, BYTES, ANY_COUNT };

static text convert(importer *job, int type, text given, int depth) {
  int64_t integer;
  double real;
  if (type == ARRAY || type == PAIRS) return read_container(job, given, type == PAIRS, depth + 1);
  if (type == INTEGER && values_to_integer(given, &integer))
    return values_integer(&job->work, integer);
  if (type == DOUBLE && values_to_real(given, &real)) return values_real(&job->work, real);
  text word = unquoted(given);
  if (type == DOUBLE &&
      (text_is(word, "NaN") || text_is(word, "Infinity") || text_is(word, "-Infinity")))
    return NO_TEXT;
  if (type == BOOLEAN && (text_is(word, "true") || text_is(word, "false"))) return word;
  return values_stored(&job->work, given);
}

static const char *read_any(importer *job, text any, int depth, text *json) {
  static const char *const TYPES[ANY_COUNT] = {"stringvalue", "intvalue",   "doublevalue",
                                               "boolvalue",   "arrayvalue", "kvlistvalue",
                                               "bytesvalue"};
  json_items members = json_items_of(any);
  bool is_typed = false, has_others = !members.is_object;
  while (members.is_object && !failed(job->error) && json_next(&members)) {
    int type = key_among(members.key, TYPES, ANY_COUNT);
    if (!is_given(members.value)) continue;
    *(type < ANY_COUNT ? &is_typed : &has_others) = true;
    if (type < ANY_COUNT) *json = convert(job, type, members.value, depth);
  }
  if (is_typed || !has_others) return closed(job, &members);
  /* It is not one of OTLP's values, but it is still the user's. */
  *json = values_stored(&job->work, measured(any));
  return end_of(any);
}

static const char *read_attribute(importer *job, text pair, void *tree) {
  text key, json;
  const char *end = read_pair(job, pair, 0, &key, &json);
  attributes_set(tree, values_plain(&job->work, key), json);
  return end;
}

static const char *read_attributes(importer *job, text list, attribute_tree *tree) {
  if (json_type_of(list) != JSON_OBJECT)
    return read_list(job, list, "attributes", read_attribute, tree);
  attributes_set_members(tree, list);
  return end_of(list);
}

static void read_side_attributes(importer *job, text list, bool is_flat) {
  attributes_clear(&job->side, is_flat);
  read_attributes(job, list, &job->side);
}

static int64_t read_nanos(importer *job, text json, const char *field) {
  int64_t nanos;
  double rough;
  if (!is_given(json)) return 0;
  if (values_to_integer(json, &nanos) && nanos >= 0) return record_micros_of_nanos((uint64_t)nanos);
  if (values_to_real(json, &rough) && rough >= 0 && rough < 1.8e19)
    return record_micros_of_nanos((uint64_t)rough);
  REFUSE(job, "%s is not a count of nanoseconds since 1970: %.*s", field, EXCERPT(json));
  return 0;
}

static const char *read_event(importer *job, text event, void *) {
  text found[3];
  pick_members(event, (const char *const[]){"name", "timeunixnano", "attributes"}, 3, found);
  read_side_attributes(job, found[2], true);
  record_event(job, values_plain(&job->work, found[0]), read_nanos(job, found[1], "timeUnixNano"));
  return end_of(event);
}

static const char *read_link(importer *job, text link, void *) {
  text found[3];
  pick_members(link, (const char *const[]){"traceid", "spanid", "attributes"}, 3, found);
  read_side_attributes(job, found[2], false);
  record_link(job, record_id(job, found[0], TRACE_ID_BYTES),
              record_id(job, found[1], SPAN_ID_BYTES));
  return end_of(link);
}

static void read_status(importer *job, text status) {
  text found[2];
  pick_members(status, (const char *const[]){"code", "message"}, 2, found);
  job->span.status = record_status(job, status.at[0] == '{' ? found[0] : status);
  job->span.status_message = values_plain(&job->work, found[1]);
}

static const char *read_span(importer *job, text object, void *) {
  enum {
    ATTRIBUTES,
    TRACE,
    SPAN,
    PARENT,
    NAME,
    KIND,
    START,
    END,
    STATUS,
    EVENTS,
    LINKS,
    STATE,
    COUNT
  };
  static const char *const KEYS[COUNT] = {
      "attributes",        "traceid",         "spanid", "parentspanid", "name",  "kind",
      "starttimeunixnano", "endtimeunixnano", "status", "events",       "links", "tracestate"};
  span_record *span = &job->span;
  job->input.place = object.at;
  json_items members = json_items_of(object);
  while (!failed(job->error) && json_next_unmeasured(&members)) {
    int key = key_among(members.key, KEYS, COUNT);
    if (key == ATTRIBUTES) {
      json_items_resume(&members, read_attributes(job, members.value, &job->attributes));
      continue;
    }
    text member = measured(members.value);
    json_items_resume(&members, member.at + member.size);
    switch (key) {
    case TRACE: span->trace_id = record_id(job, member, TRACE_ID_BYTES); break;
    case SPAN: span->span_id = record_id(job, member, SPAN_ID_BYTES); break;
    case PARENT: span->parent_id = record_id(job, member, SPAN_ID_BYTES); break;
    case NAME: span->name = values_plain(&job->work, member); break;
    case KIND: span->otel_kind = record_otel_kind(member); break;
    case START: span->start = read_nanos(job, member, "startTimeUnixNano"); break;
    case END: span->end = read_nanos(job, member, "endTimeUnixNano"); break;
    case STATUS: read_status(job, member); break;
    case EVENTS: read_list(job, member, "events", read_event, nullptr); break;
    case LINKS: read_list(job, member, "links", read_link, nullptr); break;
    case STATE: span->trace_state = values_plain(&job->work, member); break;
    default: break;
    }
  }
  record_finish(job);
  return closed(job, &members);
}

/* A resource with its scopes, or a scope with its spans. Each key has an older spelling. */
typedef struct {
  const char *keys[4], *list_name;
  void (*read_origin)(importer *job, text origin);
  item_reader *read_item;
} group;

static const char *read_group(importer *job, text object, const group *g) {
  text origin = NO_TEXT, early_list = NO_TEXT;
  json_items members = json_items_of(object);
  while (!failed(job->error) && json_next_unmeasured(&members)) {
    int key = key_among(members.key, g->keys, 4);
    if (key / 2 == 1 && origin.at) {
      json_items_resume(&members,
                        read_list(job, members.value, g->list_name, g->read_item, nullptr));
      continue;
    }
    text member = measured(members.value);
    json_items_resume(&members, member.at + member.size);
    if (key / 2 == 0 && is_given(member)) g->read_origin(job, origin = member);
    if (key / 2 == 1 && member.size > early_list.size) early_list = member;
  }
  if (!origin.at) g->read_origin(job, NO_TEXT);
  read_list(job, early_list, g->list_name, g->read_item, nullptr);
  return closed(job, &members);
}

static void read_scope(importer *job, text scope) {
  text found[3];
  pick_members(scope, (const char *const[]){"name", "version", "attributes"}, 3, found);
  read_side_attributes(job, found[2], false);
  record_scope(job, values_plain(&job->work, found[0]), values_plain(&job->work, found[1]));
}

static const char *read_scope_spans(importer *job, text object, void *) {
  static const group SCOPE = {
      {"scope", "instrumentationlibrary", "spans", "spans"}, "spans", read_scope, read_span};
  return read_group(job, object, &SCOPE);
}

static void read_resource(importer *job, text resource) {
  read_side_attributes(job, json_member(resource, "attributes"), false);
  record_resource(job);
}

static const char *read_resource_spans(importer *job, text object, void *) {
  static const group RESOURCE = {
      {"resource", "resource", "scopespans", "instrumentationlibraryspans"},
      "scopeSpans",
      read_resource,
      read_scope_spans};
  return read_group(job, object, &RESOURCE);
}

const char *otlp_json_read_resources(importer *job, text list) {
  return read_list(job, list, "resourceSpans", read_resource_spans, nullptr);
}

void otlp_json_read_bare_span(importer *job, text span) {
  record_no_origin(job);
  read_span(job, span, nullptr);
}
