#include "catalog/collections.h"

/* As in fields.c, CROSS JOIN and the unary plus pin the plan that is right for any data. */
#define SESSION_TRACES(joined)                                                                     \
  "traces $_t CROSS JOIN " joined " WHERE $_t.project_session_rowid = ^.id AND "
#define COST_DETAILS "span_costs $_c CROSS JOIN span_cost_details $"
#define IN_SAME_TRACE(alias) " AND +" alias ".trace_rowid = ^.trace_rowid"

const collection COLLECTIONS[] = {
    {GRAIN_TRACE, ELEMENT_NONE, "spans", ELEMENT_SPAN, "spans $ WHERE $.trace_rowid = ^.id"},
    {GRAIN_TRACE, ELEMENT_NONE, "trace_annotations", ELEMENT_ANNOTATION,
     "trace_annotations $ WHERE $.trace_rowid = ^.id"},
    {GRAIN_TRACE, ELEMENT_NONE, "span_annotations", ELEMENT_ANNOTATION,
     "spans $_s CROSS JOIN span_annotations $ WHERE $_s.trace_rowid = ^.id AND $.span_rowid = "
     "$_s.id"},
    {GRAIN_TRACE, ELEMENT_NONE, "span_cost_details", ELEMENT_COST_DETAIL,
     COST_DETAILS " WHERE $_c.trace_rowid = ^.id AND $.span_cost_id = $_c.id"},
    {GRAIN_TRACE, ELEMENT_SPAN, "children", ELEMENT_SPAN,
     "spans $ WHERE $.parent_id = ^.span_id" IN_SAME_TRACE("$")},
    {GRAIN_TRACE, ELEMENT_SPAN, "siblings", ELEMENT_SPAN,
     "spans $_p CROSS JOIN spans $ WHERE $_p.span_id = ^.parent_id" IN_SAME_TRACE(
         "$_p") " AND $.parent_id = ^.parent_id AND $.id <> ^.id" IN_SAME_TRACE("$")},
    {GRAIN_TRACE, ELEMENT_SPAN, "annotations", ELEMENT_ANNOTATION,
     "span_annotations $ WHERE $.span_rowid = ^.id"},
    {GRAIN_TRACE, ELEMENT_SPAN, "cost_details", ELEMENT_COST_DETAIL,
     COST_DETAILS " WHERE $_c.span_rowid = ^.id AND $.span_cost_id = $_c.id"},
    {GRAIN_SESSION, ELEMENT_NONE, "spans", ELEMENT_SPAN,
     SESSION_TRACES("spans $") "$.trace_rowid = $_t.id"},
    {GRAIN_SESSION, ELEMENT_NONE, "traces", ELEMENT_TRACE,
     "traces $ WHERE $.project_session_rowid = ^.id"},
    {GRAIN_SESSION, ELEMENT_NONE, "session_annotations", ELEMENT_ANNOTATION,
     "project_session_annotations $ WHERE $.project_session_id = ^.id"},
    {GRAIN_SESSION, ELEMENT_NONE, "span_annotations", ELEMENT_ANNOTATION,
     SESSION_TRACES("spans $_s CROSS JOIN span_annotations $") "$_s.trace_rowid = $_t.id AND "
                                                               "$.span_rowid = $_s.id"},
    {GRAIN_SESSION, ELEMENT_NONE, "span_cost_details", ELEMENT_COST_DETAIL,
     SESSION_TRACES(COST_DETAILS) "$_c.trace_rowid = $_t.id AND $.span_cost_id = $_c.id"},
    {GRAIN_SESSION, ELEMENT_TRACE, "spans", ELEMENT_SPAN, "spans $ WHERE $.trace_rowid = ^.id"},
    {}};

const collection *collection_named(grain g, element_kind owner, const char *name) {
  for (const collection *each = COLLECTIONS; each->name; each++)
    if (each->grain == g && each->owner == owner && strcmp(each->name, name) == 0) return each;
  return nullptr;
}

#define SPAN_BASICS                                                                                \
  "name span_kind status_code latency_ms llm_token_count_prompt llm_token_count_completion "       \
  "llm_token_count_total"

const char *element_field_names(grain g, element_kind element) {
  switch (element) {
  case ELEMENT_SPAN:
    return g == GRAIN_SESSION ? SPAN_BASICS
                              : SPAN_BASICS
               " parent_id start_time end_time cumulative_error_count "
               "cumulative_llm_token_count_prompt "
               "cumulative_llm_token_count_completion cumulative_llm_token_count_total";
  case ELEMENT_TRACE: return "start_time end_time latency_ms";
  case ELEMENT_ANNOTATION: return "name label score";
  default: return "token_type is_prompt cost tokens cost_per_token";
  }
}

/* Those that a span does not have too. */
static const field OTHER_FIELDS[] = {
    {.name = "label", .type = TYPE_TEXT},           {.name = "score", .type = TYPE_NUMBER},
    {.name = "token_type", .type = TYPE_TEXT},      {.name = "is_prompt", .type = TYPE_CONDITION},
    {.name = "cost", .type = TYPE_NUMBER},          {.name = "tokens", .type = TYPE_NUMBER},
    {.name = "cost_per_token", .type = TYPE_NUMBER}};

const field *element_field(grain g, element_kind element, const char *name) {
  if (!word_in(name, element_field_names(g, element))) return nullptr;
  for (size_t i = 0; i < COUNT_OF(OTHER_FIELDS); i++)
    if (strcmp(OTHER_FIELDS[i].name, name) == 0) return &OTHER_FIELDS[i];
  return field_named(GRAIN_SPAN, name, FIELD_IN_FILTER | FIELD_EVERYDAY);
}
