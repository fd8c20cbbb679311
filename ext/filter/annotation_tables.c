/* span_documents and annotation_summary. */
#include "filter/run.h"

/* "a.column", or NULL where the file lacks it or the policy hides it. */
static const char *if_readable(listed_cursor *cursor, const char *table, const char *column) {
  return can_read(cursor_connection(&cursor->base), table, column)
             ? arena_format(&cursor->memory, "a.%s", column)
             : "NULL";
}

const char *listed_name_test(listed_cursor *cursor) {
  const policy *p = cursor_connection(&cursor->base)->policy;
  buffer test = {};
  buffer_string(&test, "1");
  for (; p; p = p->outer) {
    if (p->lists_annotations) buffer_string(&test, " AND a.name IN (");
    for (int i = 0; i < p->annotation_count; i++)
      buffer_format(&test, "%s%Q", i ? ", " : "", p->annotation_names[i]);
    if (p->lists_annotations) buffer_char(&test, ')');
  }
  return arena_adopt(&cursor->memory, &test).at;
}

static bool fill_documents(listed_cursor *cursor, sqlite3_value *span) {
  const char *table = "document_annotations", *annotations = "NULL";
  if (can_read(cursor_connection(&cursor->base), table, "name"))
    annotations = arena_format(
        &cursor->memory,
        "(SELECT json_group_array(json_object('name', name, 'label', label, 'score', score, "
        "'explanation', explanation)) FROM "
        "(SELECT a.name, %s label, %s score, %s explanation FROM %s a WHERE a.span_rowid = s.id "
        "AND a.document_position = d.key AND %s ORDER BY a.name, a.id))",
        if_readable(cursor, table, "label"), if_readable(cursor, table, "score"),
        if_readable(cursor, table, "explanation"), table, listed_name_test(cursor));
#define OF_DOCUMENT(key)                                                                           \
  "coalesce(spans_attribute(d.value, '$.document." key                                             \
  "'), spans_attribute(d.value, '$.\"document." key "\"')), "
  const char *sql = arena_format(
      &cursor->memory,
      "SELECT d.key, " OF_DOCUMENT("id") OF_DOCUMENT("score") OF_DOCUMENT("content")
          OF_DOCUMENT("metadata") "%s, ?1 FROM spans s, "
                                  "json_each(spans_array(s.attributes, '$.retrieval.documents')) d "
                                  "WHERE s.%s = ?1",
      annotations, sqlite3_value_type(span) == SQLITE_TEXT ? "span_id" : "id");
  return !failed(cursor->memory.error) && listed_add_query(cursor, sql, span);
}

const listing DOCUMENTS_LISTING = {"span_documents",
                                   "CREATE TABLE x(position INTEGER, id, score, content, metadata, "
                                   "annotations TEXT, span" ARGUMENT_TYPE ")",
                                   6, "span: a row id, or a span id", fill_documents};

#define VIA_TRACE(key) " JOIN traces o ON o.id = " key " JOIN projects j ON j.id = o.project_rowid"
#define VIA_SPAN " JOIN spans s ON s.id = a.span_rowid" VIA_TRACE("s.trace_rowid")

static bool fill_summary(listed_cursor *cursor, sqlite3_value *) {
  static const struct {
    const char *grain, *table, *joins;
  } KINDS[] = {{"span", "span_annotations", VIA_SPAN},
               {"trace", "trace_annotations", VIA_TRACE("a.trace_rowid")},
               {"session", "project_session_annotations",
                " JOIN project_sessions o ON o.id = a.project_session_id JOIN projects j ON j.id = "
                "o.project_id"},
               {"document", "document_annotations", VIA_SPAN}};
  for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
    const char *table = KINDS[i].table;
    if (!can_read(cursor_connection(&cursor->base), table, "name")) continue;
    const char *label = if_readable(cursor, table, "label"),
               *score = if_readable(cursor, table, "score");
    const char *sql = arena_format(
        &cursor->memory,
        "SELECT project, %Q, name, sum(n), sum(total) / sum(scored), "
        "json_group_object(label, 1.0 * n / labelled) FILTER (WHERE label IS NOT NULL) FROM "
        "(SELECT j.name project, a.name, %s label, count(*) n, count(%s) scored, total(%s) total, "
        "sum(count(%s)) OVER (PARTITION BY j.name, a.name) labelled FROM %s a%s WHERE %s GROUP BY "
        "1, 2, 3) GROUP BY project, name",
        KINDS[i].grain, label, score, score, label, table, KINDS[i].joins,
        listed_name_test(cursor));
    if (failed(cursor->memory.error) || !listed_add_query(cursor, sql, nullptr)) return false;
  }
  return true;
}

const listing SUMMARY_LISTING = {"annotation_summary",
                                 "CREATE TABLE x(project TEXT, grain TEXT, name TEXT, count "
                                 "INTEGER, mean_score REAL, label_fractions TEXT)",
                                 6, nullptr, fill_summary};
