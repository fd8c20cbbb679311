/* A policy: which tables and columns may be read, and within what limits. */
#ifndef CATALOG_POLICY_H
#define CATALOG_POLICY_H

#include "base/arena.h"
#include "base/connection.h"

typedef struct {
  const char *name, *description, *examples; /* examples as a JSON array */
} policy_column;

typedef struct {
  const char *name, *description;
  const char **hidden;
  policy_column *columns;
  int hidden_count, column_count;
} policy_table;

typedef struct {
  int64_t rows, max_rows, row_bytes, response_bytes, timeout_ms;
} policy_limits;

typedef struct policy {
  const struct policy *outer; /* the guard's, which this one can only narrow */
  bool trace_layout, allows_views;
  bool lists_tables, lists_annotations;
  policy_table *tables;
  const char **annotation_names;
  int table_count, annotation_count;
  policy_limits limits;
} policy;

/* NO_TEXT gives the default policy. NULL on an error. */
policy *policy_parse(arena *a, text json, const policy *outer);
/* Fits it to the database behind `c`, whose schema is fresh. Hiding a column that the table lacks
 * is an error, since that is a mistyped secret left in view. */
bool policy_bind(connection *c, policy *p, error *e);

bool policy_allows_table(const policy *p, const char *table);
bool policy_hides_column(const policy *p, const char *table, const char *column);
bool policy_allows_annotation(const policy *p, text name);
/* The table's entry, here or in the guard's policy; NULL if there is none. */
const policy_table *policy_table_named(const policy *p, const char *table);

/* Whether the column exists, and the policy in force on `c`, if any, shows it. For a table alone,
 * pass NULL. Layers use it to leave out what is optional; the authorizer is what enforces. */
bool can_read(connection *c, const char *table, const char *column);

#endif
