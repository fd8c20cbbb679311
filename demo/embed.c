/* Links sqlite-spans into a C program: `embed DB SQL` prints the JSON reply of guarded SQL. The
 * program keeps a rule of its own beside the policy: nobody reads what the spans cost. */
#include <sqlite_spans.h>
#include <stdio.h>
#include <string.h>

static int deny_costs(void *, int action, const char *table, const char *, const char *,
                      const char *) {
  return action == SQLITE_READ && strcmp(table, "span_costs") == 0 ? SQLITE_DENY : SQLITE_OK;
}

int main(int count, char **arguments) {
  if (count != 3) {
    fputs("usage: embed DB SQL\n", stderr);
    return 2;
  }
  sqlite3 *db;
  char *error = nullptr, *reply = nullptr;
  int rc = sqlite3_open_v2(arguments[1], &db, SQLITE_OPEN_READONLY, nullptr);
  if (rc == SQLITE_OK) rc = sqlite3_spans_init(db, &error, nullptr);
  if (rc == SQLITE_OK)
    rc = sqlite3_spans_guard(db, "{\"limits\": {\"timeout_ms\": 5000}}", deny_costs, nullptr,
                             &error);
  if (rc == SQLITE_OK) rc = sqlite3_spans_query(db, arguments[2], nullptr, nullptr, &reply);
  if (rc == SQLITE_OK)
    puts(reply);
  else
    fprintf(stderr, "embed: %s\n", error ? error : sqlite3_errmsg(db));
  sqlite3_free(reply);
  sqlite3_free(error);
  sqlite3_close(db);
  return rc != SQLITE_OK;
}
