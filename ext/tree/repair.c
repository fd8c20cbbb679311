/* spans_repair(): stores the totals that spans_tree computes, where the stored ones differ. */
#include "base/transaction.h"
#include "tree/totals.h"
#include "tree/tree.h"

/* SQLite finds every row before it changes the first. The plus makes it walk the trees once,
 * rather than look each span up in them. */
static const char REPAIR_SQL[] =
    "UPDATE OR ABORT main.spans AS s SET " TOTAL_COLUMNS("") " = " TOTAL_COLUMNS(
        "t.") " FROM spans_tree t "
              "WHERE s.id = +t.id AND " TOTAL_COLUMNS("s.") " IS NOT " TOTAL_COLUMNS("t.");

void spans_repair_function(sqlite3_context *context, int, sqlite3_value **) {
  connection *c = sqlite3_user_data(context);
  error e;
  error_clear(&e);
  transaction writing;
  sqlite3_stmt *update = nullptr;
  if (transaction_begin(&writing, c, "spans_repair", &e) &&
      connection_prepare(c, REPAIR_SQL, &update, &e))
    connection_step(c, update, &e);
  sqlite3_finalize(update);
  int64_t repaired = sqlite3_changes64(c->db);
  if (transaction_end(&writing, &e))
    sqlite3_result_int64(context, repaired);
  else
    error_result(&e, context);
}
