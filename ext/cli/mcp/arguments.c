/* Typed parameters: their JSON Schema, and the check of a call's arguments against them. */
#include <math.h>

#include "base/number.h"
#include "base/timestamp.h"
#include "cli/mcp/tool.h"

static const struct {
  const char *schema, *expected;
} TYPES[] = {
    [PARAMETER_STRING] = {"\"string\"", "a string"},
    [PARAMETER_INTEGER] = {"\"integer\"", "a whole number within 64 bits"},
    [PARAMETER_NUMBER] = {"\"number\"", "a number"},
    [PARAMETER_DATE] = {"\"string\"", "a date such as 2026-03-12 or 2026-03-12T09:30:00Z, or an "
                                      "age such as -24h (s, m, h, d or w)"},
    [PARAMETER_ENUM] = {"\"string\"", "one of "},
    [PARAMETER_BOOLEAN] = {"\"boolean\"", "true or false"},
    [PARAMETER_STRINGS] = {"\"array\",\"items\":{\"type\":\"string\"}", "an array of strings"},
    [PARAMETER_OBJECT] = {"\"object\"", "an object"},
    [PARAMETER_ID] = {"\"string\"", "a string"},
};

static void write_property(buffer *out, const tool_parameter *p) {
  buffer_format(out, "\"%s\":{\"type\":%s", p->name, TYPES[p->type].schema);
  const char *description = p->description              ? p->description
                            : p->type == PARAMETER_DATE ? TYPES[p->type].expected
                                                        : nullptr;
  if (description) json_write_after(out, ",\"description\":", text_of(description));
  if (p->choices) buffer_string(out, ",\"enum\":"), write_one_line(out, text_of(p->choices));
  if (p->fallback && strcmp(p->fallback, "null"))
    buffer_format(out, ",\"default\":%s", p->fallback);
  buffer_char(out, '}');
}

void parameters_write_schema(buffer *out, const tool_parameter *parameters) {
  buffer_string(out, "{\"type\":\"object\",\"properties\":{");
  for (const tool_parameter *p = parameters; p->name; p++) {
    if (p > parameters) buffer_char(out, ',');
    write_property(out, p);
  }
  int required = 0;
  for (const tool_parameter *p = parameters; p->name; p++)
    if (!p->fallback)
      json_write_after(out, required++ ? "," : "},\"required\":[", text_of(p->name));
  buffer_string(out, required ? "]}" : "}}");
}

static bool write_integer(text json, buffer *out) {
  int64_t number;
  double real;
  if (json_type_of(json) != JSON_NUMBER) return false;
  if (!number_parse_integer(json, &number)) {
    /* JSON Schema counts 5.0 and 1e3 as integers. */
    if (!number_parse_real(json, &real) || real != floor(real) || fabs(real) > 0x1p53) return false;
    number = (int64_t)real;
  }
  number_write_integer(out, number);
  return true;
}

/* SQL gets SQLite's own spelling in UTC, so that it also compares rightly with plain text. */
static bool write_date(text spelling, buffer *out) {
  enum { DATE_SIZE = 10 };
  int64_t micros;
  char stored[TIMESTAMP_SIZE + 1];
  if (!timestamp_parse_relative(spelling, &micros)) return false;
  timestamp_format(micros, stored);
  int size = micros % MICROS_PER_SECOND  ? TIMESTAMP_SIZE
             : spelling.size > DATE_SIZE ? TIMESTAMP_WHOLE_SIZE
                                         : DATE_SIZE;
  buffer_format(out, "\"%.*s\"", size, stored);
  return true;
}

static bool holds_only_strings(text array) {
  for (json_items items = json_items_of(array); json_next(&items);)
    if (json_type_of(items.value) != JSON_STRING) return false;
  return true;
}

static bool is_choice(const tool_parameter *p, text plain) {
  for (json_items choices = json_items_of(text_of(p->choices)); json_next(&choices);)
    if (json_string_equals(choices.value, plain)) return true;
  return false;
}

static bool write_value(const tool_parameter *p, text json, buffer *out, buffer *scratch) {
  json_type type = json_type_of(json);
  bool fits = type == JSON_STRING;
  double real;
  switch (p->type) {
  case PARAMETER_STRING: break;
  case PARAMETER_ID:
    if (fits) break;
    [[fallthrough]];
  case PARAMETER_INTEGER: return write_integer(json, out);
  case PARAMETER_DATE: return fits && write_date(json_string_text(json, scratch), out);
  case PARAMETER_ENUM: fits = fits && is_choice(p, json_string_text(json, scratch)); break;
  case PARAMETER_BOOLEAN: fits = type == JSON_TRUE || type == JSON_FALSE; break;
  case PARAMETER_STRINGS: fits = type == JSON_ARRAY && holds_only_strings(json); break;
  case PARAMETER_NUMBER:
    fits = type == JSON_NUMBER && number_parse_real(json, &real) && isfinite(real);
    break;
  case PARAMETER_OBJECT:
    if (text_is(json, "[]")) json = TEXT("{}"); /* a script's empty table */
    fits = json_type_of(json) == JSON_OBJECT;
  }
  if (fits) buffer_text(out, json);
  return fits;
}

bool parameter_read(const tool_parameter *p, text json, buffer *out, error *e) {
  buffer scratch = {};
  bool fits = write_value(p, json, out, &scratch);
  if (scratch.failed) error_no_memory(e);
  buffer_free(&scratch);
  if (fits) return !failed(e);
  error_refuse(e, "invalid_argument", NO_OFFSET, "%s must be %s%s, not %.*s", p->name,
               TYPES[p->type].expected, p->choices ? p->choices : "",
               (int)text_prefix(json, 60).size, json.at);
  return error_names(e, p->name);
}

static bool refuse_names(tool_call *call, const char *fault, text name) {
  buffer names = {};
  for (const tool_parameter *p = call->tool->parameters; p->name; p++)
    buffer_format(&names, "%s%s", names.size ? ", " : "", p->name);
  const char *list = arena_adopt(&call->memory, &names).at;
  error_refuse(&call->error, "invalid_argument", NO_OFFSET, "%s %s %.*s", call->tool->name, fault,
               (int)text_prefix(name, 60).size, name.at);
  return list && error_hint(&call->error, "it takes: %s", *list ? list : "no arguments");
}

bool arguments_read(tool_call *call, text given) {
  const tool *t = call->tool;
  for (json_items members = json_items_of(given); json_next(&members);) {
    const tool_parameter *p = t->parameters;
    while (p->name && !json_string_equals(members.key, text_of(p->name))) p++;
    if (!p->name) return refuse_names(call, "has no argument", members.key);
  }
  buffer out = {};
  buffer_char(&out, '{');
  for (const tool_parameter *p = t->parameters; p->name && !failed(&call->error); p++) {
    text json = json_member(given, p->name);
    if (json_type_of(json) <= JSON_NULL) json = text_of(p->fallback);
    json_write_after(&out, p > t->parameters ? "," : "", text_of(p->name));
    buffer_char(&out, ':');
    if (!json.at)
      refuse_names(call, "needs the argument", text_of(p->name));
    else if (json_type_of(json) == JSON_NULL)
      buffer_text(&out, json);
    else
      parameter_read(p, json, &out, &call->error);
  }
  buffer_char(&out, '}');
  call->arguments = arena_adopt(&call->memory, &out);
  return !failed(&call->error);
}
