/* What a guarded connection may do: one set of rules for the sandbox and for the profile. */
#include "guard/internal.h"

#define SCHEMA_TABLES "sqlite_master sqlite_schema sqlite_temp_master sqlite_temp_schema"
#define PRAGMAS_OF_TABLES "table_info table_xinfo table_list index_list foreign_key_list"
#define PRAGMAS_OF_INDEXES "index_info index_xinfo"
/* These only report when they are given no value. */
#define PRAGMAS_THAT_REPORT                                                                        \
  "application_id auto_vacuum busy_timeout cache_size collation_list compile_options "             \
  "data_version "                                                                                  \
  "database_list encoding foreign_keys freelist_count function_list journal_mode locking_mode "    \
  "module_list page_count page_size pragma_list query_only read_uncommitted recursive_triggers "   \
  "schema_version synchronous table_list temp_store user_version"
/* Ours, then those behind the shell's .schema and Datasette's full-text search. */
#define FUNCTIONS_OF_HOSTS                                                                         \
  "safe_sql safe_sql_schema safe_sql_release spans_guard_restore spans_state "                     \
  "shell_add_schema shell_format_schema shell_module_schema escape_fts"

bool access_is_schema_table(const char *name) {
  if (sqlite3_strnicmp(name, "pragma_", 7)) return word_in(name, SCHEMA_TABLES);
  return word_in(name + 7, PRAGMAS_OF_TABLES " " PRAGMAS_OF_INDEXES " " PRAGMAS_THAT_REPORT);
}

bool access_is_file_path(const char *table, const char *column) {
  return same_name(table, "pragma_database_list") && (!column || same_name(column, "file"));
}

static int decide_stored_read(connection *c, const schema_table *stored, const char *table,
                              const char *column, const char *context) {
  const policy *p = c->policy;
  if (policy_allows_table(p, table))
    return !policy_hides_column(p, table, column) ? SQLITE_OK
           : c->author == AUTHOR_INNER            ? SQLITE_DENY
                                                  : SQLITE_IGNORE;
  if (stored && stored->shadow_of && policy_allows_table(p, stored->shadow_of)) return SQLITE_OK;
  /* An allowed view shows what it selects. SQLite names no view for a bare count, and a common
   * table can pose as one, so admission or vetting is what keeps a statement from naming the table.
   */
  const schema_table *reader = context ? schema_peek(c, context) : nullptr;
  bool is_for_view = stored && p->allows_views && c->author == AUTHOR_CALLER &&
                     (!*column || context) && (!reader || reader->is_view);
  return is_for_view ? SQLITE_OK : SQLITE_DENY;
}

static int decide_read(connection *c, bool for_host, const char *table, const char *column,
                       const char *database, const char *context) {
  bool in_main = !database || same_name(database, "main");
  const schema_table *stored = in_main ? schema_peek(c, table) : nullptr;
  if (stored) return decide_stored_read(c, stored, table, column, context);
  if (access_is_file_path(table, column)) return SQLITE_DENY;
  /* Older SQLite reads this row id while it connects any virtual table. */
  if (access_is_schema_table(table))
    return for_host || strcmp(column, "ROWID") == 0 ? SQLITE_OK : SQLITE_DENY;
  if (!in_main) return SQLITE_DENY;
  if (table_function_named(table) || same_name(table, INDEX_PREFIX "values")) return SQLITE_OK;
  /* With no column and no database, this may be a common table that is only counted. */
  bool may_be_common = !*column && !database && sqlite3_strnicmp(table, "sqlite_", 7) &&
                       sqlite3_strnicmp(table, "pragma_", 7) && !same_name(table, "dbstat");
  return may_be_common ? SQLITE_OK : decide_stored_read(c, nullptr, table, column, context);
}

static int decide_pragma(connection *c, bool for_host, const char *name, const char *given) {
  /* Full-text search asks for these two. */
  if (!for_host) return !given && word_in(name, "data_version page_size") ? SQLITE_OK : SQLITE_DENY;
  if (!given) return word_in(name, PRAGMAS_THAT_REPORT) ? SQLITE_OK : SQLITE_DENY;
  if (!word_in(name, PRAGMAS_OF_TABLES))
    return word_in(name, PRAGMAS_OF_INDEXES) ? SQLITE_OK : SQLITE_DENY;
  /* Hosts ask about every table that they see, and break on an error. */
  return policy_allows_table(c->policy, given) || table_function_named(given) ? SQLITE_OK
                                                                              : SQLITE_IGNORE;
}

int access_decide(connection *c, bool for_host, int action, const char *first, const char *second,
                  const char *database, const char *context) {
  if (c->author == AUTHOR_TRUSTED || c->author == AUTHOR_PROBE) return SQLITE_OK;
  if (!c->policy) return SQLITE_DENY;
  switch (action) {
  case SQLITE_SELECT:
  case SQLITE_RECURSIVE: return SQLITE_OK;
  case SQLITE_READ: return decide_read(c, for_host, first, second ? second : "", database, context);
  case SQLITE_FUNCTION: {
    const char *own =
        for_host ? FUNCTIONS_OF_HOSTS : "spans_metered spans_counted spans_short_path";
    bool is_inner =
        c->author == AUTHOR_INNER && !strncmp(second, INNER_PREFIX, strlen(INNER_PREFIX));
    return known_function_named(second) || word_in(second, own) || is_inner ? SQLITE_OK
                                                                            : SQLITE_DENY;
  }
  case SQLITE_PRAGMA: return decide_pragma(c, for_host, first, second);
  case SQLITE_TRANSACTION:
  case SQLITE_SAVEPOINT: return for_host ? SQLITE_OK : SQLITE_DENY;
  /* Older SQLite compiles this update, and never runs it, while it connects any virtual table. */
  case SQLITE_UPDATE: return same_name(first, "sqlite_master") ? SQLITE_IGNORE : SQLITE_DENY;
  default: return SQLITE_DENY;
  }
}
