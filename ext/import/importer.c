/* The start and the end of an import. */
#include <stdarg.h>

#include "import/job.h"
#include "index/maintain.h"

enum { STEPS_PER_TICK = 16 };

importer *import_open(connection *c, import_options options, import_summary *summary, error *e) {
  *summary = (import_summary){};
  if (!connection_may_write(c, "spans_import", e) || !costs_check_prices(options.prices, e))
    return nullptr;
  if (options.project.at && !text_trim(options.project).size) {
    error_set(e, SQLITE_ERROR, "the project's name is empty");
    return nullptr;
  }
  importer *job = sqlite3_malloc(sizeof *job);
  if (!job) {
    error_no_memory(e);
    return nullptr;
  }
  *job = (importer){.connection = c, .error = e, .options = options, .summary = summary};
  job->work.memory.error = e;
  job->attributes.work = job->side.work = &job->work;
  return job;
}

void import_warn(importer *job, const char *format, ...) {
  import_summary *summary = job->summary;
  if (summary->warning_count == IMPORT_MOST_WARNINGS) return;
  char *warning = summary->warnings[summary->warning_count];
  va_list arguments;
  va_start(arguments, format);
  sqlite3_vsnprintf(sizeof summary->warnings[0], warning, format, arguments);
  va_end(arguments);
  for (int i = 0; i < summary->warning_count; i++)
    if (strcmp(summary->warnings[i], warning) == 0) return;
  summary->warning_count++;
}

static bool is_in_time(importer *job) {
  if (!job->deadline || monotonic_micros() < job->deadline) return true;
  error_set(job->error, SQLITE_BUSY,
            "this import could lock Phoenix's database for over 5 seconds, and a running Phoenix "
            "drops spans when it cannot write");
  return error_hint(job->error, "Import smaller files; or stop Phoenix and give --offline (in SQL, "
                                "the options {\"offline\": true}).");
}

bool import_continues(importer *job) {
  if (failed(job->error) || !is_in_time(job)) return false;
  return ++job->steps % STEPS_PER_TICK || connection_tick(job->connection, job->error);
}

void *map_item(importer *job, item_map *map, text key, size_t item_size) {
  uint32_t number = buffer_reserve(&map->items, item_size) ? intern(&map->keys, key) : INTERN_NONE;
  if (number == INTERN_NONE) {
    error_no_memory(job->error);
    return nullptr;
  }
  char *item = map->items.at + number * item_size;
  if (number * item_size < map->items.size) return item;
  map->items.size += item_size;
  return memset(item, 0, item_size);
}

void map_clear(item_map *map) {
  intern_clear(&map->keys);
  map->items.size = 0;
}

void map_free(item_map *map) {
  intern_free(&map->keys);
  buffer_free(&map->items);
}

/* The rows are in by now, and an index that lags behind them is only slower. So a failure here is
 * the import's only if it took the host's transaction, and the rows, with it. */
static bool keep_index_fresh(connection *c, error *e) {
  error outcome;
  error_clear(&outcome);
  bool was_in_transaction = !sqlite3_get_autocommit(c->db);
  index_refresh(c, &(index_options){}, nullptr, &outcome);
  return !was_in_transaction || !sqlite3_get_autocommit(c->db) || error_copy(e, &outcome);
}

static void release(importer *job) {
  buffer *buffers[] = {
      &job->work.scratch, &job->events,           &job->links, &job->stored_attributes,
      &job->resource,     &job->resource_project, &job->scope, &job->early_annotations};
  for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_free(buffers[i]);
  item_map *maps[] = {&job->projects, &job->models, &job->traces, &job->totals};
  for (size_t i = 0; i < COUNT_OF(maps); i++) map_free(maps[i]);
  intern_free(&job->unsettled_traces);
  attributes_free(&job->attributes);
  attributes_free(&job->side);
  arena_free(&job->work.memory);
  sqlite3_free(job);
}

bool import_close(importer *job) {
  if (!job) return false;
  if (store_begin(job)) {
    writer_flush(job);
    totals_settle(job);
    annotations_finish(job);
  }
  for (int i = 0; i < STATEMENT_COUNT; i++) sqlite3_finalize(job->statements[i]);
  if (!failed(job->error)) is_in_time(job);
  connection *c = job->connection;
  error *e = job->error;
  bool wants_index = job->layout.is_new || index_may_exist(c);
  bool is_kept = transaction_end(&job->transaction, job->error);
  release(job);
  return is_kept && (!wants_index || keep_index_fresh(c, e));
}
