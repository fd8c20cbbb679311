/* Reads and writes annotations in the shape of Phoenix's REST API. As there, one replaces an
 * earlier one with the same owner, name and identifier. */
#include "import/job.h"

typedef enum { OF_SPAN, OF_DOCUMENT, OF_TRACE, OF_SESSION } annotated_kind;

static const struct {
  const char *table, *owner_column, *owner, *find_owner;
} KINDS[ANNOTATED_KINDS] = {
    {"span_annotations", "span_rowid", "span", "SELECT id FROM main.spans WHERE span_id = ?"},
    {"document_annotations", "span_rowid", "span", "SELECT id FROM main.spans WHERE span_id = ?"},
    {"trace_annotations", "trace_rowid", "trace", "SELECT id FROM main.traces WHERE trace_id = ?"},
    {"project_session_annotations", "project_session_id", "session",
     "SELECT id FROM main.project_sessions WHERE session_id = ?"},
};

enum {
  SPAN_ID,
  TRACE_ID,
  SESSION_ID,
  POSITION,
  NAME,
  ANNOTATOR,
  IDENTIFIER,
  SOURCE,
  METADATA,
  CREATED,
  UPDATED,
  RESULT,
  LABEL,
  SCORE,
  EXPLANATION,
  FIELD_COUNT
};

static const char *const FIELDS[FIELD_COUNT] = {
    "spanid",     "traceid", "sessionid",  "documentposition", "name",      "annotatorkind",
    "identifier", "source",  "metadata",   "createdat",        "updatedat", "result",
    "label",      "score",   "explanation"};

/* All three statements number their parameters so: 1 owner, 2 position, 3 name, 4 identifier,
 * 5 label, 6 score, 7 explanation, 8 metadata, 9 annotator, 10 source, 11 created, 12 updated. */
static const char *compose(importer *job, statement_id action, annotated_kind kind) {
  if (job->statements[action + kind]) return nullptr;
  arena *a = &job->work.memory;
  const char *table = KINDS[kind].table, *owner = KINDS[kind].owner_column;
  bool is_document = kind == OF_DOCUMENT, is_recent = job->layout.has_identifiers;
  if (action == ADD_ANNOTATION)
    return arena_format(
        a,
        "INSERT INTO main.%s (%s, name, label, score, explanation, metadata, annotator_kind, "
        "created_at, updated_at%s%s) VALUES (?1, ?3, ?5, ?6, ?7, ?8, ?9, "
        "coalesce(?11, CURRENT_TIMESTAMP), coalesce(?12, ?11, CURRENT_TIMESTAMP)%s%s)",
        table, owner, is_document ? ", document_position" : "",
        is_recent ? ", identifier, source" : "", is_document ? ", ?2" : "",
        is_recent ? ", ?4, ?10" : "");
  const char *opening =
      action == FIND_ANNOTATION
          ? "SELECT 1 + ((label, score, explanation, metadata, annotator_kind) IS "
            "(?5, ?6, ?7, ?8, ?9)) FROM"
          : "UPDATE";
  const char *changes = action == FIND_ANNOTATION
                            ? ""
                            : "SET label = ?5, score = ?6, explanation = ?7, metadata = ?8, "
                              "annotator_kind = ?9, updated_at = coalesce(?12, CURRENT_TIMESTAMP)";
  return arena_format(a, "%s main.%s %s WHERE %s = ?1 AND name = ?3%s%s", opening, table, changes,
                      owner, is_document ? " AND document_position = ?2" : "",
                      is_recent ? " AND identifier = ?4" : "");
}

static value read_text(importer *job, text json) {
  return text_value(values_plain(&job->work, json));
}

/* One of the space-separated `choices`, or the first if none is given. */
static value read_choice(importer *job, text json, const char *field, const char *choices) {
  const char *rest = choices;
  for (text choice; next_word(&rest, &choice);)
    if (!is_given(json) || (unquoted(json).size == choice.size &&
                            !sqlite3_strnicmp(unquoted(json).at, choice.at, (int)choice.size)))
      return text_value(choice);
  REFUSE(job, "an annotation's %s is %.*s, not one of: %s", field, EXCERPT(json), choices);
  return NULL_VALUE;
}

static value read_score(importer *job, text json) {
  double score;
  if (values_to_real(json, &score)) return real_value(score);
  json_type type = json_type_of(json);
  if (type == JSON_TRUE || type == JSON_FALSE) return real_value(type == JSON_TRUE);
  if (is_given(json)) REFUSE(job, "an annotation's score is not a number: %.*s", EXCERPT(json));
  return NULL_VALUE;
}

static value read_stamp(importer *job, text json, const char *field, time_room *room) {
  return is_given(json) ? time_to_value(room, record_time(job, json, field)) : NULL_VALUE;
}

static void write_row(importer *job, annotated_kind kind, int64_t owner, const text *found) {
  enum { ABSENT, DIFFERENT, SAME };
  int64_t position = 0;
  if (kind == OF_DOCUMENT && (!values_to_integer(found[POSITION], &position) || position < 0))
    REFUSE(job, "document_position must be a whole number from 0: %.*s", EXCERPT(found[POSITION]));
  value name = read_text(job, found[NAME]), identifier = read_text(job, found[IDENTIFIER]);
  if (!name.bytes.size) REFUSE(job, "an annotation has no name");
  if (identifier.bytes.size && !job->layout.has_identifiers)
    REFUSE(job,
           "the database has no place for an annotation's identifier, which came with Phoenix 9");
  text metadata =
      is_given(found[METADATA]) ? values_stored(&job->work, found[METADATA]) : TEXT("{}");
  if (json_type_of(metadata) != JSON_OBJECT)
    REFUSE(job, "an annotation's metadata must be an object");
  time_room rooms[2];
  const value row[] = {integer_value(owner),
                       integer_value(position),
                       name,
                       identifier.bytes.at ? identifier : text_value(TEXT("")),
                       read_text(job, found[LABEL]),
                       read_score(job, found[SCORE]),
                       read_text(job, found[EXPLANATION]),
                       text_value(metadata),
                       read_choice(job, found[ANNOTATOR], "annotator_kind", "HUMAN LLM CODE"),
                       read_choice(job, found[SOURCE], "source", "API APP"),
                       read_stamp(job, found[CREATED], "created_at", &rooms[0]),
                       read_stamp(job, found[UPDATED], "updated_at", &rooms[1])};
  int64_t stored = store_id(job, FIND_ANNOTATION + kind, compose(job, FIND_ANNOTATION, kind), row,
                            COUNT_OF(row));
  statement_id action = stored == ABSENT ? ADD_ANNOTATION : UPDATE_ANNOTATION;
  if (stored != SAME) store_run(job, action + kind, compose(job, action, kind), row, COUNT_OF(row));
  job->summary->annotations += stored == ABSENT;
  job->summary->updated_annotations += stored == DIFFERENT;
  job->summary->repeated_annotations += stored == SAME;
}

/* False if the owner is not stored, which is an error only with `is_last_chance`. */
static bool write_if_owned(importer *job, text object, bool is_last_chance) {
  text found[FIELD_COUNT];
  pick_members(object, FIELDS, FIELD_COUNT, found);
  if (is_given(found[RESULT])) {
    if (json_type_of(found[RESULT]) != JSON_OBJECT)
      REFUSE(job, "an annotation's result must be an object of label, score and explanation");
    pick_members(found[RESULT], FIELDS + LABEL, FIELD_COUNT - LABEL, found + LABEL);
  }
  annotated_kind kind = !is_given(found[SPAN_ID])
                            ? is_given(found[TRACE_ID]) ? OF_TRACE : OF_SESSION
                        : is_given(found[POSITION]) ? OF_DOCUMENT
                                                    : OF_SPAN;
  text id = kind == OF_TRACE     ? record_id(job, found[TRACE_ID], TRACE_ID_BYTES)
            : kind == OF_SESSION ? values_plain(&job->work, found[SESSION_ID])
                                 : record_id(job, found[SPAN_ID], SPAN_ID_BYTES);
  if (!id.size) return REFUSE(job, "an annotation has no span_id, trace_id or session_id");
  if (kind == OF_SESSION && !job->layout.has_session_annotations)
    return REFUSE(job,
                  "the database has no table for session annotations, which came with Phoenix 12");
  if (kind == OF_SESSION) id = text_trim(id);
  int64_t owner = store_id(job, FIND_OWNER + kind, KINDS[kind].find_owner, VALUES(text_value(id)));
  if (owner) write_row(job, kind, owner, found);
  if (owner || !is_last_chance) return owner != 0;
  REFUSE(job, "the annotated %s %.*s is not in the database", KINDS[kind].owner, EXCERPT(id));
  return error_hint(job->error, "Import the spans first, or in the same command.");
}

/* Stands before the JSON of each annotation that waits. */
typedef struct {
  const char *file;
  int64_t line;
  size_t size;
} early_annotation;

void annotations_read(importer *job, text object) {
  if (!store_begin(job) || write_if_owned(job, object, false)) return;
  early_annotation early = {job->input.name, input_line(job), object.size};
  buffer_add(&job->early_annotations, &early, sizeof early);
  buffer_text(&job->early_annotations, object);
  if (job->early_annotations.failed) error_no_memory(job->error);
}

void annotations_finish(importer *job) {
  const buffer *waiting = &job->early_annotations;
  early_annotation early;
  for (size_t at = 0; at < waiting->size && import_continues(job);
       at += sizeof early + early.size) {
    memcpy(&early, waiting->at + at, sizeof early);
    write_if_owned(job, (text){waiting->at + at + sizeof early, early.size}, true);
    if (failed(job->error)) input_blame(job, early.file, early.line);
    arena_reset(&job->work.memory);
  }
}
