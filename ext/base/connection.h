/* What the extension knows about one SQLite connection: a host's, or the sandbox's own. It is the
 * user data of every function and module that we register. */
#ifndef BASE_CONNECTION_H
#define BASE_CONNECTION_H

#include "base/error.h"

typedef struct connection connection;

/* Each layer that keeps state between statements has a slot. */
typedef enum { SLOT_SCHEMA, SLOT_INDEX, SLOT_PROFILE, SLOT_SANDBOX, SLOT_COUNT } connection_slot;

/* Whose statement is being prepared, for our authorizer. */
typedef enum {
  AUTHOR_CALLER,  /* a hidden column reads as NULL */
  AUTHOR_INNER,   /* ours, on a caller's behalf: a hidden column is an error */
  AUTHOR_TRUSTED, /* ours, and what it reads is checked elsewhere or never shown */
  AUTHOR_PROBE,   /* the sandbox, asking what the host's own authorizer would say */
} statement_author;

struct connection {
  sqlite3 *db;
  int references;
  const struct policy *policy; /* in force here; NULL on a connection that has no guard */
  statement_author author;
  /* Set in the sandbox: asks whether the host itself may read a column ("" for the table). */
  bool (*host_allows)(void *host, const char *table, const char *column, error *e);
  void *host;
  text params; /* of the guarded statement that is running; its filters may use them too */
  int64_t next_tick;
  bool skipped_tick, is_anchored;
  sqlite3_stmt *tick;
  void (*on_close)(connection *c);
  size_t held_bytes; /* by aggregates, against their budget */
  bool index_used;
  /* Registers everything on another connection; this is how the sandbox gets the other layers. */
  int (*register_all)(sqlite3 *db, bool is_sandbox, connection **result);
  struct {
    void *state;
    void (*release)(void *state); /* must not need the connection, which has closed by then */
  } slots[SLOT_COUNT];
};

connection *connection_new(sqlite3 *db);
void connection_release(void *c);
/* The slot's state, zeroed on first use. `release` frees what it points to. NULL without memory. */
void *connection_state(connection *c, connection_slot slot, size_t size, void (*release)(void *));

/* Makes sure that `on_close` runs as the connection starts to close, before SQLite looks for open
 * statements and checkpoints. False if the host's authorizer prevents it. */
bool connection_anchor(connection *c);
extern const sqlite3_module CONNECTION_ANCHOR;

bool connection_prepare_as(connection *c, statement_author author, const char *sql,
                           sqlite3_stmt **statement, error *e);
/* Statements of ours, under the policy in force and the host's authorizer. */
bool connection_prepare(connection *c, const char *sql, sqlite3_stmt **statement, error *e);
/* True for a row. False at the end, and on an error, which it records. */
bool connection_step(connection *c, sqlite3_stmt *statement, error *e);
/* The same, passing our own guard, for the schema and the column index. */
bool connection_prepare_trusted(connection *c, const char *sql, sqlite3_stmt **statement, error *e);
bool connection_step_trusted(connection *c, sqlite3_stmt *statement, error *e);
/* Holds a read transaction on the main database until the statement is finalized. */
bool connection_begin_reading(connection *c, sqlite3_stmt **statement, error *e);
/* The first column of the first row of a trusted statement; unchanged if there is no row. */
bool connection_read_integer(connection *c, const char *sql, int64_t *result, error *e);

/* Of main; NULL if it has none. */
const char *connection_vfs_name(connection *c);
/* Whether main is one block of memory, which the host can swap with sqlite3_deserialize(). */
bool connection_is_contiguous(connection *c);

/* Whether the authorizer put NULL in place of the stored column that a statement selects there. */
bool statement_masks(sqlite3_stmt *statement, int column);

/* Call this every few thousand steps of any long loop in C. Once a millisecond it lets SQLite fire
 * the connection's progress handler and see an interrupt, and then fails as a statement would. */
bool connection_tick(connection *c, error *e);

/* Equal marks mean that no write, from any connection, came between them. A rollback to a
 * savepoint leaves no trace here, so keep nothing past its statement while `in_write` is set. */
typedef struct {
  int64_t changes;
  unsigned data_version;
  bool in_write;
} write_mark;

/* Valid while the main database is being read: a statement of ours or the caller's is open on it.
 */
write_mark connection_write_mark(connection *c);
bool write_marks_equal(write_mark a, write_mark b);

/* The statements that have started and not ended; the first comes `after` NULL. */
sqlite3_stmt *connection_next_running(connection *c, sqlite3_stmt *after);
/* One of those that writes, to any database; or NULL. */
sqlite3_stmt *connection_running_writer(connection *c);

/* The SQL of a statement of this connection that is in the middle of writing; else NULL. */
const char *connection_write_under_way(connection *c);

/* False, with the reason, where our writing functions are not allowed. */
bool connection_may_write(connection *c, const char *function, error *e);

/* Zeroed at first, shared by the calls of one statement, and released when that ends. `slot` is a
 * negative number of the caller's own. NULL if memory ran out. */
void *function_statement_state(sqlite3_context *context, int slot, size_t size,
                               void (*release)(void *));

constexpr int PURE_FUNCTION = SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;
constexpr int GIVES_JSON = 0x1000000; /* SQLITE_RESULT_SUBTYPE, which headers before 3.45 lack */
constexpr int JSON_SUBTYPE = 'J';
/* Ours: `scalar` is the step of an aggregate that gives NULL. */
constexpr int ONLY_STEPS = 0x40000000;

/* Of the functions by which our own statements report back. Each needs a pointer, so SQL gets
 * nothing from one. */
#define INNER_PREFIX "spans_inner_"

/* One row of a layer's list of SQL names. A list ends with a zeroed row. */
typedef struct {
  const char *name;
  int fewest_arguments, most_arguments;
  int flags; /* beside SQLITE_UTF8 */
  void (*scalar)(sqlite3_context *, int, sqlite3_value **);
  const sqlite3_module *module; /* in place of `scalar` */
} registration;

#endif
