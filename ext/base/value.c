#include "base/value.h"

#include "base/number.h"

bool value_of_argument(sqlite3_value *argument, value *result) {
  switch (sqlite3_value_type(argument)) {
  case SQLITE_INTEGER: *result = integer_value(sqlite3_value_int64(argument)); return true;
  case SQLITE_FLOAT: *result = real_value(sqlite3_value_double(argument)); return true;
  case SQLITE_TEXT: *result = text_value(text_of_argument(argument)); return result->bytes.at;
  case SQLITE_BLOB: {
    size_t size = (size_t)sqlite3_value_bytes(argument);
    *result = (value){VALUE_BLOB, {.bytes = {size ? sqlite3_value_blob(argument) : "", size}}};
    return result->bytes.at;
  }
  default: *result = NULL_VALUE; return true;
  }
}

/* Our callers hold the connection's mutex or own the connection, so the value is protected. */
bool value_of_column(sqlite3_stmt *statement, int column, value *result) {
  return value_of_argument(sqlite3_column_value(statement, column), result);
}

value value_keep_argument(arena *a, sqlite3_value *argument) {
  value v;
  return value_of_argument(argument, &v) ? value_keep(a, v)
                                         : (error_no_memory(a->error), NULL_VALUE);
}

void value_result(value v, sqlite3_context *context) {
  switch (v.type) {
  case VALUE_NULL: sqlite3_result_null(context); break;
  case VALUE_INTEGER: sqlite3_result_int64(context, v.integer); break;
  case VALUE_REAL: sqlite3_result_double(context, v.real); break;
  case VALUE_TEXT:
    sqlite3_result_text64(context, v.bytes.at, v.bytes.size, SQLITE_TRANSIENT, SQLITE_UTF8);
    break;
  case VALUE_BLOB:
    sqlite3_result_blob64(context, v.bytes.at, v.bytes.size, SQLITE_TRANSIENT);
    break;
  }
}

int value_bind(value v, sqlite3_stmt *statement, int parameter) {
  switch (v.type) {
  case VALUE_INTEGER: return sqlite3_bind_int64(statement, parameter, v.integer);
  case VALUE_REAL: return sqlite3_bind_double(statement, parameter, v.real);
  case VALUE_TEXT:
    return sqlite3_bind_text64(statement, parameter, v.bytes.at, v.bytes.size, SQLITE_TRANSIENT,
                               SQLITE_UTF8);
  case VALUE_BLOB:
    return sqlite3_bind_blob64(statement, parameter, v.bytes.at, v.bytes.size, SQLITE_TRANSIENT);
  default: return sqlite3_bind_null(statement, parameter);
  }
}

static int compare_integer_with_real(int64_t integer, double real) {
  if (real >= 0x1p63) return -1;
  if (real < -0x1p63) return 1;
  int64_t whole = (int64_t)real;
  if (integer != whole) return integer < whole ? -1 : 1;
  return ((double)whole > real) - ((double)whole < real);
}

int value_compare(value a, value b) {
  if (a.type == VALUE_INTEGER && b.type == VALUE_REAL)
    return compare_integer_with_real(a.integer, b.real);
  if (a.type == VALUE_REAL && b.type == VALUE_INTEGER)
    return -compare_integer_with_real(b.integer, a.real);
  if (a.type != b.type) return a.type < b.type ? -1 : 1;
  switch (a.type) {
  case VALUE_NULL: return 0;
  case VALUE_INTEGER: return (a.integer > b.integer) - (a.integer < b.integer);
  case VALUE_REAL: return (a.real > b.real) - (a.real < b.real);
  default: return text_compare(a.bytes, b.bytes);
  }
}

value value_of_json(text json, buffer *scratch) {
  value number = {.type = VALUE_INTEGER};
  switch (json_type_of(json)) {
  case JSON_TRUE: return integer_value(1);
  case JSON_FALSE: return integer_value(0);
  case JSON_STRING: return text_value(json_string_text(json, scratch));
  case JSON_ARRAY:
  case JSON_OBJECT: return text_value(json);
  case JSON_NUMBER:
    if (number_parse_integer(json, &number.integer)) return number;
    number.type = VALUE_REAL;
    return number_parse_real(json, &number.real) ? number : NULL_VALUE;
  default: return NULL_VALUE;
  }
}

value value_keep_json(arena *a, text json) {
  return json_type_of(json) == JSON_STRING ? text_value(json_string_copy(a, json))
                                           : value_keep(a, value_of_json(json, nullptr));
}

value value_to_number(value raw) {
  if (value_is_number(raw)) return real_value(value_as_real(raw));
  if (raw.type != VALUE_TEXT || !raw.bytes.size) return NULL_VALUE;
  const char *end = raw.bytes.at + raw.bytes.size, *at = json_skip_space(raw.bytes.at, end);
  const char *after = json_skip_number(at, end);
  double number;
  if (!after || json_skip_space(after, end) != end) return NULL_VALUE;
  return number_parse_real((text){at, (size_t)(after - at)}, &number) ? real_value(number)
                                                                      : NULL_VALUE;
}

value value_to_boolean(value raw) {
  if (raw.type == VALUE_INTEGER && (raw.integer == 0 || raw.integer == 1)) return raw;
  if (raw.type == VALUE_TEXT && text_is_name(raw.bytes, "true")) return integer_value(1);
  if (raw.type == VALUE_TEXT && text_is_name(raw.bytes, "false")) return integer_value(0);
  return NULL_VALUE;
}
