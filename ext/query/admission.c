/* What an admission keeps for the envelope. */
#include "query/query.h"

const char *const REWRITE_NAMES[REWRITE_COUNT] = {"virtual_using",
                                                  "star_expansion",
                                                  "latency_ms",
                                                  "graphql_node_id",
                                                  "sqlite_timestamp_subtraction",
                                                  "sqlite_timestamp_epoch_compare",
                                                  "timestamp_literals",
                                                  "sqlite_casts",
                                                  "sqlite_median",
                                                  "json_extract_canonical",
                                                  "limit_injection"};

enum { MOST_NOTES = 16 };

void admission_free(admission *job) {
  intern_free(&job->names);
  intern_free(&job->common_names);
}

void admission_note(admission *job, const char *note) {
  if (!note || job->note_count == MOST_NOTES) return;
  for (int i = 0; i < job->note_count; i++)
    if (strcmp(job->notes[i], note) == 0) return;
  const char **slot = ARENA_PUSH(job->arena, job->notes, job->note_count);
  if (slot) *slot = note;
}
