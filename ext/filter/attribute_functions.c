/* The SQL functions that compiled filters call for each row. */
#include "base/unicode.h"
#include "catalog/attributes.h"
#include "filter/run.h"

/* What a call keeps of its constant second argument, from one row to the next. */
typedef struct {
  error error;
  arena memory, of_row;
  json_path path;
  buffer folded, scratch;
} call_state;

static void free_state(void *pointer) {
  call_state *state = pointer;
  arena_free(&state->memory);
  arena_free(&state->of_row);
  buffer_free(&state->folded);
  buffer_free(&state->scratch);
  sqlite3_free(state);
}

typedef void (*state_setter)(call_state *state, text constant);
typedef value (*row_reader)(call_state *state, text subject, text constant);

static inline void call_with_state(sqlite3_context *context, sqlite3_value **arguments,
                                   bool is_document, state_setter set, row_reader read) {
  if (sqlite3_value_type(arguments[0]) == SQLITE_NULL ||
      sqlite3_value_type(arguments[1]) == SQLITE_NULL)
    return;
  call_state *kept = sqlite3_get_auxdata(context, 1),
             *state = kept ? kept : sqlite3_malloc(sizeof *state);
  if (!state) return sqlite3_result_error_nomem(context);
  if (!kept) *state = (call_state){.memory.error = &state->error, .of_row.error = &state->error};
  arena_reset(&state->of_row);
  text constant = text_of_argument(arguments[1]),
       subject = is_document
                     ? document_text(sqlite3_user_data(context), &state->of_row, arguments[0])
                     : text_of_argument(arguments[0]);
  if (!subject.at || !constant.at) error_no_memory(&state->error);
  if (!kept && !failed(&state->error)) set(state, constant);
  if (!failed(&state->error)) value_result(read(state, subject, constant), context);
  if (state->scratch.failed || state->folded.failed) error_no_memory(&state->error);
  if (failed(&state->error)) error_result(&state->error, context);
  if (!kept) sqlite3_set_auxdata(context, 1, state, free_state);
}

static void set_path(call_state *state, text spelling) {
  if (!json_path_parse(&state->memory, spelling, &state->path))
    error_set(&state->error, SQLITE_ERROR, "bad JSON path: %Q", spelling.at);
}

static value read_path(call_state *state, text document, text) {
  return value_of_json(json_find(document, state->path), &state->scratch);
}

/* spans_attribute(json, path): as json_extract(), but it stops reading once it has the value */
void attribute_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  call_with_state(context, arguments, true, set_path, read_path);
}

static value read_array(call_state *state, text document, text) {
  text found = json_find(document, state->path);
  return json_type_of(found) == JSON_ARRAY && json_is_valid(found) ? text_value(found) : NULL_VALUE;
}

/* spans_array(json, path): the array there, if it is a sound one, else NULL */
void array_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  call_with_state(context, arguments, true, set_path, read_array);
}

static void set_nothing(call_state *, text) {}

static value read_exception(call_state *state, text events, text key) {
  return value_of_json(exception_json(events, key.at), &state->scratch);
}

/* spans_exception(events, key): that attribute of the first exception event */
void exception_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  call_with_state(context, arguments, true, set_nothing, read_exception);
}

static void set_needle(call_state *state, text needle) {
  unicode_fold(&state->folded, needle);
}

static value find_needle(call_state *state, text haystack, text) {
  return integer_value(unicode_contains(haystack, buffer_view(&state->folded), &state->scratch));
}

/* spans_contains(haystack, needle), in any case */
void contains_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  call_with_state(context, arguments, false, set_needle, find_needle);
}

static void result_converted(sqlite3_context *context, sqlite3_value *given,
                             value (*convert)(value)) {
  value raw;
  if (value_of_argument(given, &raw))
    value_result(convert(raw), context);
  else
    sqlite3_result_error_nomem(context);
}

/* spans_number(x) */
void number_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  result_converted(context, arguments[0], value_to_number);
}

/* spans_boolean(x) */
void boolean_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  result_converted(context, arguments[0], value_to_boolean);
}
