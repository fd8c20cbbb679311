/* Calls safe_sql() and safe_sql_schema(), so that the policy and its limits hold for every tool. */
#include "base/number.h"
#include "cli/mcp/server.h"

static void adopt_refusal(tool_call *call, text refusal) {
  arena *a = &call->memory;
  json_items identifiers = json_items_of(json_member(refusal, "identifiers"));
  const char *code = json_string_copy(a, json_member(refusal, "code")).at;
  const char *message = json_string_copy(a, json_member(refusal, "message")).at;
  const char *hint = json_string_copy(a, json_member(refusal, "hint")).at;
  const char *name = json_next(&identifiers) ? json_string_copy(a, identifiers.value).at : nullptr;
  int64_t offset = NO_OFFSET;
  text place = json_member(refusal, "offset");
  /* A place means something only in SQL that the client wrote. */
  if (place.at && call->tool->run == EXECUTE_SQL.run) number_parse_integer(place, &offset);
  error_refuse(&call->error, code, (int)offset, "%s", message);
  if (hint) error_hint(&call->error, "%s", hint);
  if (name) error_names(&call->error, name);
}

static text select_reply(tool_call *call, const char *sql, const text *bound, int count) {
  sqlite3 *db = call->request->connection->db;
  error *e = &call->error;
  sqlite3_stmt *statement = nullptr;
  text reply = NO_TEXT;
  if (failed(e) || request_must_stop(call->request, e)) return NO_TEXT;
  int rc = sqlite3_prepare_v2(db, sql, -1, &statement, nullptr);
  for (int i = 0; i < count && rc == SQLITE_OK; i++)
    rc = sqlite3_bind_text(statement, i + 1, bound[i].at, (int)bound[i].size, SQLITE_STATIC);
  if (rc == SQLITE_OK) rc = sqlite3_step(statement);
  if (rc == SQLITE_ROW && (reply = text_of_column(statement, 0)).at)
    reply.at = arena_copy(&call->memory, reply);
  if (rc == SQLITE_INTERRUPT) request_must_stop(call->request, e);
  if (error_check(e, db, rc) && !reply.at) error_no_memory(e);
  sqlite3_finalize(statement);
  json_items members = json_items_of(failed(e) ? NO_TEXT : reply);
  if (members.is_object && json_next(&members) && text_is(members.key, "\"error\""))
    adopt_refusal(call, members.value);
  return failed(e) ? NO_TEXT : reply;
}

text guarded_query(tool_call *call, text sql, text params, text row_limit) {
  if (!call->statement.at) call->statement = sql, call->params = params;
  if (!row_limit.at) row_limit = TEXT("null");
  const char *options =
      arena_format(&call->memory, "{\"row_limit\":%.*s,\"validate_only\":%s}", (int)row_limit.size,
                   row_limit.at, call->only_validates ? "true" : "false");
  return select_reply(call, "SELECT safe_sql(?, ?, ?)", (text[]){sql, params, text_of(options)}, 3);
}

text guarded_schema(tool_call *call, const char *options) {
  return select_reply(call, "SELECT safe_sql_schema(?)", (text[]){text_of(options)}, 1);
}
