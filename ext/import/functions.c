/* spans_import(content [, project [, options]]) */
#include "import/import.h"

#include "base/json.h"

static void read_options(text json, import_options *options, error *e) {
  if (!json.at) return;
  json_items members = json_items_of(json);
  if (!json_is_valid(json) || !members.is_object)
    error_set(e, SQLITE_ERROR, "the options are not a JSON object");
  while (!failed(e) && json_next(&members)) {
    json_type type = json_type_of(members.value);
    if (json_string_equals(members.key, TEXT("prices")))
      options->prices = members.value;
    else if (json_string_equals(members.key, TEXT("offline")) &&
             (type == JSON_TRUE || type == JSON_FALSE))
      options->is_offline = type == JSON_TRUE;
    else
      error_set(e, SQLITE_ERROR, "the option %.*s is unknown, or has the wrong type",
                (int)members.key.size, members.key.at);
  }
  if (failed(e))
    error_hint(e, "The options are \"prices\" (an object) and \"offline\" (true or false).");
}

/* Its room is taken beforehand, so that an import that was kept is never reported as failed. */
enum { COUNTS_SIZE = 512, SUMMARY_SIZE = COUNTS_SIZE + 6 * sizeof(import_summary) };

static void write_summary(buffer *out, const import_summary *s) {
  char counts[COUNTS_SIZE];
  sqlite3_snprintf(sizeof counts, counts,
                   "{\"spans\":%lld,\"repeated_spans\":%lld,\"conflicting_spans\":%lld,"
                   "\"traces\":%lld,\"sessions\":%lld,\"annotations\":%lld,"
                   "\"updated_annotations\":%lld,\"repeated_annotations\":%lld,\"warnings\":[",
                   s->spans, s->repeated_spans, s->conflicting_spans, s->traces, s->sessions,
                   s->annotations, s->updated_annotations, s->repeated_annotations);
  buffer_string(out, counts);
  for (int i = 0; i < s->warning_count; i++) {
    if (i) buffer_char(out, ',');
    json_write_string(out, text_of(s->warnings[i]));
  }
  buffer_string(out, "]}");
}

static void import_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  error e;
  error_clear(&e);
  text given[3] = {};
  for (int i = 0; i < count; i++) {
    int type = sqlite3_value_type(arguments[i]);
    /* A blob is taken as it is, even where the database's text is UTF-16. */
    if (type == SQLITE_BLOB)
      given[i] =
          (text){sqlite3_value_blob(arguments[i]), (size_t)sqlite3_value_bytes(arguments[i])};
    else
      given[i] = text_of_argument(arguments[i]);
    if (!given[i].at && type != SQLITE_NULL && (type != SQLITE_BLOB || given[i].size))
      error_no_memory(&e);
  }
  if (sqlite3_value_type(arguments[0]) == SQLITE_NULL) {
    error_set(&e, SQLITE_ERROR, "spans_import() was given NULL in place of a file's content");
    error_hint(&e, "readfile() gives NULL for a file that is not there.");
  }
  import_options options = {.project = given[1]};
  if (!failed(&e)) read_options(given[2], &options, &e);
  import_summary summary;
  buffer reply = {};
  if (!buffer_reserve(&reply, SUMMARY_SIZE)) error_no_memory(&e);
  importer *job =
      failed(&e) ? nullptr : import_open(sqlite3_user_data(context), options, &summary, &e);
  if (job) import_feed(job, given[0], true);
  if (job && import_close(job)) {
    write_summary(&reply, &summary);
    buffer_result(&reply, context);
  } else {
    buffer_free(&reply);
    error_result(&e, context);
  }
}

const registration IMPORT_REGISTRATIONS[] = {
    {"spans_import", 1, 3, SQLITE_DIRECTONLY, import_function, nullptr}, {}};
