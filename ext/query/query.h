/* From a parsed SELECT to one that is safe and right to run: admit, advise, rewrite, measure. */
#ifndef QUERY_QUERY_H
#define QUERY_QUERY_H

#include "base/intern.h"
#include "catalog/policy.h"
#include "sql/tree.h"

enum {
  REWRITE_VIRTUAL_USING,
  REWRITE_STAR,
  REWRITE_LATENCY,
  REWRITE_NODE_ID,
  REWRITE_TIME_DIFFERENCE,
  REWRITE_TIME_FUNCTION,
  REWRITE_TIME_LITERAL,
  REWRITE_CAST,
  REWRITE_MEDIAN,
  REWRITE_JSON_PATH,
  REWRITE_LIMIT,
  REWRITE_COUNT
};

extern const char *const REWRITE_NAMES[REWRITE_COUNT];

/* One statement on its way in. Set the first four fields, and end with admission_free(). The
 * connection's schema must be fresh. Each step returns false with the error in the arena. */
typedef struct {
  connection *connection;
  arena *arena;
  const policy *policy; /* NULL admits every table */
  text params;          /* a JSON object, or NO_TEXT */

  unsigned rewrites; /* a bit for each that fired */
  const char **notes;
  int note_count;
  intern_table names, common_names; /* given to sources and to common tables so far */
  int depth, common_count;
  int64_t effort;
} admission;

void admission_free(admission *job);
/* Adds a remark for the caller, once. */
void admission_note(admission *job, const char *note);

/* Binds every name, and refuses what the policy or the host does not allow. */
bool query_resolve(admission *job, query *q);
/* Virtual columns, timestamps, casts and JSON paths. */
bool query_rewrite(admission *job, query *q);
/* Stops a statement that has no LIMIT of its own after `rows`. */
bool query_limit(admission *job, query *q, int64_t rows);
/* Notes the classic wrong sums. */
bool query_advise(admission *job, query *q);

/* What the sandbox must know to bound a statement's memory and time. */
typedef struct {
  int longest_value;
  bool builds_values; /* it can make values far larger than any that is stored */
} query_budget;

/* Refuses a statement that is too complex, and routes costly calls through the sandbox's meters. */
bool query_measure(admission *job, query *q, query_budget *budget);

extern const registration QUERY_REGISTRATIONS[];
/* percentile() and median(); those that exist already stay unless `replace` is set. */
int query_register_percentiles(connection *c, bool replace);

#endif
