/* Imports trace files: the format is told from the content, and all is written or nothing. */
#ifndef IMPORT_IMPORT_H
#define IMPORT_IMPORT_H

#include "base/connection.h"

extern const registration IMPORT_REGISTRATIONS[];

/* One JSON document or protobuf record is held in memory whole. */
enum { IMPORT_LARGEST_DOCUMENT = 1 << 30, IMPORT_MOST_WARNINGS = 10 };

/* The texts are borrowed until import_close(). */
typedef struct {
  text project;    /* for every new trace, whatever its resource says */
  text prices;     /* JSON */
  bool is_offline; /* no Phoenix is writing to the database, so it may stay locked */
} import_options;

typedef struct {
  int64_t spans, repeated_spans, conflicting_spans, traces, sessions;
  int64_t annotations, updated_annotations, repeated_annotations;
  int warning_count;
  char warnings[IMPORT_MOST_WARNINGS][320];
} import_summary;

typedef struct importer importer;

/* Everything that fails from here on is recorded in `e` and `summary`, which must outlive it.
 * The database is not locked before the first record. NULL on failure. */
importer *import_open(connection *c, import_options options, import_summary *summary, error *e);
/* Starts a file. Its name, for messages, may be NULL. */
void import_start_file(importer *job, const char *name);
/* Reads the whole records at the start of `bytes`, and gives how many bytes they took. Offer the
 * rest again with more after it; with `is_last`, all is taken. */
size_t import_feed(importer *job, text bytes, bool is_last);
/* Commits, or after any error leaves the database as it was. */
bool import_close(importer *job);

/* Whether an import that is not offline has only a few seconds. */
bool import_is_phoenix_file(connection *c, error *e);

#endif
