/* A request for the schema, and its two renderings. */
#ifndef GUARD_SCHEMA_TEXT_H
#define GUARD_SCHEMA_TEXT_H

#include "guard/internal.h"

enum { MOST_PROJECTS_SHOWN = 30 };

typedef enum { DETAIL_BRIEF, DETAIL_DETAILED, DETAIL_FULL } schema_detail;

typedef struct {
  const char *name, *type;
  const char *description, *examples, *references;
  bool is_virtual, is_key, is_required;
} shown_column;

/* Holds only what the policy shows. */
typedef struct {
  const schema_table *stored;
  const char *area, *description;
  shown_column *columns;
  int column_count;
  int64_t row_estimate; /* -1 if it is not known */
} shown_table;

typedef struct {
  guarded *g;
  schema_detail detail;
  shown_table *tables;
  const char **projects;
  int table_count, project_count;
  const char *index_advice;
} schema_view;

void schema_write_text(buffer *out, const schema_view *view);
void schema_write_json(buffer *out, const schema_view *view);

#endif
