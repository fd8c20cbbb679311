/* The state of one import, and how its parts call each other:
 *
 *     input -> documents -> a format's reader -> record -> conventions -> writer -> totals, costs
 *
 * Errors are sticky: a part may carry on after one, since nothing more is written. */
#ifndef IMPORT_JOB_H
#define IMPORT_JOB_H

#include "base/time_bounds.h"
#include "base/timestamp.h"
#include "base/transaction.h"
#include "base/value.h"
#include "import/attributes.h"
#include "import/import.h"

enum { TRACE_ID_BYTES = 16, SPAN_ID_BYTES = 8 };

typedef enum { STATUS_UNSET, STATUS_OK, STATUS_ERROR } span_status;
extern const char *const STATUS_NAMES[STATUS_ERROR + 1];

/* What every reader makes of a span, along with the importer's `attributes`. Texts are plain. */
typedef struct {
  text trace_id, span_id, parent_id, name, status_message, trace_state;
  text exported_kind; /* Phoenix's, where an export gives it beside the attributes */
  int otel_kind;      /* OTLP's number */
  span_status status;
  int64_t start, end;
} span_record;

typedef struct {
  int64_t errors, prompt, completion;
} span_totals;

typedef enum { FRAME_NONE, FRAME_VARINT, FRAME_FOUR_BYTES, FRAME_GRPC } protobuf_framing;

/* Where the reading of one file has got to. */
typedef struct {
  const char *name;
  enum { FORM_UNKNOWN, FORM_JSON, FORM_PROTOBUF } form;
  enum { LIST_NONE, LIST_OPENED, LIST_AFTER_ITEM, LIST_AFTER_COMMA } list; /* a top-level one */
  protobuf_framing framing;
  uint64_t frame_left;
  int64_t offset, lines; /* before `counted` */
  const char *counted;   /* in the bytes being fed, as is `place` */
  const char *place;     /* what an error is about */
  bool has_traces, has_other_signals;
} input_state;

/* What the database has: a file of an older Phoenix lacks some of it. */
typedef struct {
  bool is_new, is_phoenix;
  bool has_token_columns, has_sessions, has_identifiers, has_costs, has_session_annotations;
} database_layout;

enum { ANNOTATED_KINDS = 4 };

typedef enum {
  FIND_PROJECT,
  ADD_PROJECT,
  FIND_SESSION,
  ADD_SESSION,
  WIDEN_SESSION,
  FIND_TRACE,
  ADD_TRACE,
  UPDATE_TRACE,
  FIND_SPAN,
  ADD_SPAN,
  UPDATE_TOTALS,
  FIND_MODEL,
  ADD_MODEL,
  ADD_COST,
  ADD_COST_DETAIL,
  FIND_OWNER, /* each from here on has one for each annotated kind */
  FIND_ANNOTATION = FIND_OWNER + ANNOTATED_KINDS,
  ADD_ANNOTATION = FIND_ANNOTATION + ANNOTATED_KINDS,
  UPDATE_ANNOTATION = ADD_ANNOTATION + ANNOTATED_KINDS,
  STATEMENT_COUNT = UPDATE_ANNOTATION + ANNOTATED_KINDS
} statement_id;

/* A map from bytes to items of one size. Starts zeroed. */
typedef struct {
  intern_table keys;
  buffer items;
} item_map;

struct importer {
  connection *connection;
  error *error;
  import_options options;
  import_summary *summary;
  input_state input;

  workspace work; /* emptied after each span */
  span_record span;
  attribute_tree attributes, side; /* the span's; and an event's, a link's or a resource's */
  buffer events, links, stored_attributes;
  buffer resource, resource_project, scope; /* these hold for the spans that follow */

  transaction transaction;
  database_layout layout;
  int64_t deadline;
  unsigned steps;
  sqlite3_stmt *statements[STATEMENT_COUNT];
  item_map projects, models, traces, totals;
  intern_table unsettled_traces;
  buffer early_annotations;
};

#define REFUSE(job, ...) error_set((job)->error, SQLITE_ERROR, __VA_ARGS__)
/* For "%.*s": the start of a user's text. */
#define EXCERPT(t) (int)text_prefix(t, 64).size, ((t).at ? (t).at : "")

/* importer.c */
/* A warning is given once. */
void import_warn(importer *job, const char *format, ...);
/* Call it for each record or row: it lets the host interrupt, and watches the deadline. */
bool import_continues(importer *job);
/* The item for `key`, zeroed if it is new; valid until the next call. NULL without memory. */
void *map_item(importer *job, item_map *map, text key, size_t item_size);
void map_clear(item_map *map);
void map_free(item_map *map);

/* input.c */
int64_t input_line(importer *job);
/* Puts the file and the line, if not 0, before the error's message. */
void input_blame(importer *job, const char *name, int64_t line);
bool input_refuse_format(importer *job, const char *what);

/* The readers. JSON is valid by now. */
void documents_read(importer *job, text json);
/* Takes a list that runs on to the end of its document, and gives the list's own end. */
const char *otlp_json_read_resources(importer *job, text list);
void otlp_json_read_bare_span(importer *job, text span);
bool otlp_protobuf_recognize(importer *job, text head);
size_t otlp_protobuf_read(importer *job, text bytes, bool is_last);
void span_object_read(importer *job, text object);
void span_object_read_columns(importer *job, text columns);
void jaeger_read_trace(importer *job, text spans, text processes);
void annotations_read(importer *job, text object);
/* Writes those that came before the spans they are about. */
void annotations_finish(importer *job);

/* record.c */
/* Lower-case hex from hex or base64. An id of another form stays as it is. */
text record_id(importer *job, text json, size_t bytes);
text record_hex(importer *job, text bytes);
int64_t record_micros_of_nanos(uint64_t nanos);
/* From ISO 8601, or a count since 1970 in the unit that its size suggests; 0 if missing. */
int64_t record_time(importer *job, text json, const char *field);
/* From OTLP's numbers, or their names with or without a prefix. */
span_status record_status(importer *job, text json);
int record_otel_kind(text json);
/* One of OpenInference's kinds in upper case, or NULL. */
const char *record_kind(text name);
/* Each of these four takes the attributes in `side`. */
void record_event(importer *job, text name, int64_t time);
void record_link(importer *job, text trace_id, text span_id);
void record_resource(importer *job);
void record_scope(importer *job, text name, text version);
/* Forgets the resource and the scope. */
void record_no_origin(importer *job);
/* Writes the span, and starts the next. */
void record_finish(importer *job);

/* Add OpenInference's attributes for those of other conventions. */
void gen_ai_convert(attribute_tree *tree);
void vercel_convert(attribute_tree *tree);

/* store.c */
/* Takes the lock and creates the tables, the first time. */
bool store_begin(importer *job);
/* Runs a statement, which is prepared from `sql` the first time. Gives it if it has a row, to be
 * read and reset. Values past its last parameter are ignored. */
sqlite3_stmt *store_run(importer *job, statement_id id, const char *sql, const value *values,
                        int count);
/* The first column of a query, or the row id of an insert; 0 if there is none. */
int64_t store_id(importer *job, statement_id id, const char *sql, const value *values, int count);
#define VALUES(...) (const value[]){__VA_ARGS__}, (int)COUNT_OF(((const value[]){__VA_ARGS__}))

bool schema_create(importer *job);

/* writer.c */
void writer_add_span(importer *job);
/* Writes what is held back about traces and sessions. */
void writer_flush(importer *job);

/* totals.c */
/* The span's cumulative values, from its own and those of the children that came before it. */
span_totals totals_arrive(importer *job, int64_t trace, span_totals own);
void totals_unsettle(importer *job, int64_t trace);
/* Recomputes the traces in which a span came after its parent. */
void totals_settle(importer *job);

/* costs.c */
bool costs_check_prices(text prices, error *e);
void costs_add(importer *job, const char *kind, int64_t span, int64_t trace, value start);

#endif
