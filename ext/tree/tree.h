/* The SQL names of the tree layer. docs/trees.md is their manual. */
#ifndef TREE_TREE_H
#define TREE_TREE_H

#include "base/connection.h"

extern const registration TREE_REGISTRATIONS[];

extern const sqlite3_module SPANS_TREE_MODULE;
void cumulative_errors_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void cumulative_tokens_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void cumulative_cost_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void cumulative_sum_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void trace_waterfall_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void span_text_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void spans_repair_function(sqlite3_context *context, int count, sqlite3_value **arguments);

/* Reads an optional argument that must be one of the space-separated `words`, in any case, and
 * gives its index. NULL, or SQL NULL, gives -1, as does an error. `what` names it in the error. */
int tree_choice(sqlite3_value *argument, const char *what, const char *words, error *e);

#endif
