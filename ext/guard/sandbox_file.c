/* Opens the sandbox's connection on the host's database: the same file, or a copy of memory. */
#include "guard/internal.h"

static bool unavailable(error *e, const char *cause, const char *cure) {
  error_refuse(e, "backend_unavailable", NO_OFFSET, "%s", cause);
  return error_hint(e, "%s", cure);
}

static void close_inside(sandbox *box) {
  sqlite3_finalize(box->transaction);
  if (box->inside) sqlite3_close(box->inside->db);
  box->transaction = nullptr;
  box->inside = nullptr;
}

void sandbox_disconnect(connection *host) {
  sandbox *box = host->slots[SLOT_SANDBOX].state;
  if (box && !box->in_use) close_inside(box);
}

static void add_escaped(buffer *uri, const char *before, const char *raw) {
  buffer_string(uri, before);
  for (; *raw; raw++) {
    if (strchr("%?#&=", *raw))
      buffer_format(uri, "%%%02x", *raw);
    else
      buffer_char(uri, *raw);
  }
}

static void write_uri(buffer *uri, const char *path) {
  add_escaped(uri, path[0] == '/' ? "file://" : "file:", path);
  buffer_string(uri, "?mode=ro&cache=private");
  const char *key;
  for (int i = 0; (key = sqlite3_uri_key(path, i)); i++) {
    if (word_in(key, "mode cache vfs")) continue;
    add_escaped(uri, "&", key);
    add_escaped(uri, "=", sqlite3_uri_parameter(path, key));
  }
}

/* Takes over `image`, the bytes of a database, if there is one. */
static bool open_inside(sandbox *box, const char *uri, const char *vfs, unsigned char *image,
                        error *e) {
  sqlite3 *db = nullptr;
  int flags = SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE |
              (box->is_copy ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY);
  int rc = uri ? sqlite3_open_v2(uri, &db, flags, vfs) : SQLITE_NOMEM;
  if (rc == SQLITE_OK && image)
    rc = sqlite3_deserialize(db, "main", image, box->copied.size, box->copied.size,
                             SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_READONLY);
  else
    sqlite3_free(image);
  /* Large sorts go to temporary files, whatever the library's default. */
  if (rc == SQLITE_OK)
    rc = sqlite3_exec(db, "PRAGMA temp_store = FILE; PRAGMA query_only = ON", nullptr, nullptr,
                      nullptr);
  if (rc == SQLITE_OK) rc = sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  if (rc == SQLITE_OK) rc = box->host->register_all(db, true, &box->inside);
  if (rc == SQLITE_OK) rc = meters_register(box);
  if (rc != SQLITE_OK) {
    if (db) error_check(e, db, rc);
    sqlite3_close(db);
    box->inside = nullptr;
    return error_no_memory(e);
  }
  sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
  box->inside->host = box;
  box->inside->host_allows = host_allows;
  return true;
}

static unsigned char *serialize_host(connection *host, sqlite3_int64 *size, unsigned flags) {
  statement_author outer = host->author;
  host->author = AUTHOR_TRUSTED;
  unsigned char *image = sqlite3_serialize(host->db, "main", size, flags);
  host->author = outer;
  return image;
}

static bool copy_is_current(sandbox *box, bool is_contiguous, write_mark mark) {
  if (!box->inside || !box->is_copy || mark.in_write) return false;
  if (!is_contiguous)
    return !box->copied.is_contiguous && write_marks_equal(mark, box->copied.mark);
  /* The host can swap such a database for another with sqlite3_deserialize(), leaving no mark. */
  sqlite3_int64 size;
  const unsigned char *image = serialize_host(box->host, &size, SQLITE_SERIALIZE_NOCOPY);
  return image && size && size == box->copied.size &&
         memcmp(image, box->copied.bytes, (size_t)size) == 0;
}

static bool copy_memory(sandbox *box, bool is_contiguous, error *e) {
  if (copy_is_current(box, is_contiguous, connection_write_mark(box->host))) return true;
  close_inside(box);
  box->is_copy = true;
  /* The contiguous image lacks what an open transaction has written. */
  if (is_contiguous && connection_write_mark(box->host).in_write)
    return unavailable(e, "this connection has uncommitted writes", "COMMIT first");
  unsigned char *image = serialize_host(box->host, &box->copied.size, 0);
  if (!image && box->copied.size) {
    bool is_denied = box->copied.size < 0 && sqlite3_errcode(box->host->db) == SQLITE_AUTH;
    if (is_denied)
      return unavailable(e, "the host's authorizer keeps this in-memory database from being copied",
                         "allow PRAGMA page_count, or use a file");
    return sqlite3_errcode(box->host->db) == SQLITE_INTERRUPT
               ? error_check(e, box->host->db, SQLITE_INTERRUPT)
               : error_no_memory(e);
  }
  box->copied.bytes = image;
  box->copied.mark = connection_write_mark(box->host);
  box->copied.is_contiguous = is_contiguous;
  return open_inside(box, ":memory:", nullptr, image, e);
}

bool sandbox_connect(sandbox *box, error *e) {
  sqlite3 *host = box->host->db;
  const char *path = sqlite3_db_filename(host, "main");
  bool is_contiguous = connection_is_contiguous(box->host);
  if (!path || !*path || is_contiguous) return copy_memory(box, is_contiguous, e);
  if (sqlite3_txn_state(host, "main") == SQLITE_TXN_WRITE)
    return unavailable(e, "this connection has uncommitted writes, which guarded SQL would not see",
                       "COMMIT or ROLLBACK first");
  int has_moved = 0;
  sqlite3_file_control(host, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
  if (has_moved)
    return unavailable(e, "the database file was moved, replaced or deleted after it was opened",
                       "open it again");
  if (box->inside) return true;

  buffer uri = {};
  write_uri(&uri, path);
  bool ok = open_inside(box, buffer_terminate(&uri), connection_vfs_name(box->host), nullptr, e);
  buffer_free(&uri);
  return ok;
}
