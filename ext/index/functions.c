/* The SQL names of this layer. */
#include "index/index.h"
#include "index/plan.h"

static void result_status(sqlite3_context *context, bool verifies, error *e) {
  buffer status = {};
  if (!failed(e)) index_write_status(sqlite3_user_data(context), verifies, &status, e);
  buffer_result(&status, context);
  sqlite3_result_subtype(context, JSON_SUBTYPE);
  if (failed(e)) error_result(e, context);
}

/* spans_index() */
static void index_function(sqlite3_context *context, int, sqlite3_value **) {
  error e = {};
  index_refresh(sqlite3_user_data(context), &(index_options){.verifies = true}, nullptr, &e);
  result_status(context, false, &e);
}

/* spans_index_drop() */
static void drop_function(sqlite3_context *context, int, sqlite3_value **) {
  error e = {};
  index_drop(sqlite3_user_data(context), &e);
  result_status(context, false, &e);
}

/* spans_index_status() */
static void status_function(sqlite3_context *context, int, sqlite3_value **) {
  result_status(context, true, &(error){});
}

const registration INDEX_REGISTRATIONS[] = {
    {"spans_index", 0, 0, SQLITE_DIRECTONLY | GIVES_JSON, index_function, nullptr},
    {"spans_index_drop", 0, 0, SQLITE_DIRECTONLY | GIVES_JSON, drop_function, nullptr},
    {"spans_index_status", 0, 0, GIVES_JSON, status_function, nullptr},
    {.name = VALUES_TABLE, .module = &VALUES_MODULE},
    {}};
