/* The audit log: one JSON line for each call of a tool. */
#include <fcntl.h>

#include "base/timestamp.h"
#include "cli/mcp/server.h"

bool audit_open(server *s, const char *path) {
  s->audit_file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  return s->audit_file >= 0 || system_error(&s->error, path);
}

static void write_json(buffer *line, const char *before, text json) {
  buffer_string(line, before);
  write_one_line(line, json.at ? json : TEXT("null"));
}

static void write_entry(buffer *line, const tool_call *call, text arguments, int64_t micros) {
  const error *e = &call->error;
  int64_t now = 0;
  char time[TIMESTAMP_SIZE + 1];
  timestamp_parse_relative(TEXT("now"), &now);
  timestamp_format(now, time);
  buffer_format(line, "{\"time\":\"%.10sT%sZ\"", time, time + 11);
  json_write_after(line, ",\"tool\":", text_of(call->tool->name));
  write_json(line, ",\"request\":", call->request->id);
  if (call->caller) json_write_after(line, ",\"caller\":", text_of(call->caller->tool->name));
  write_json(line, ",\"arguments\":", arguments);
  if (call->statement.at) json_write_after(line, ",\"statement\":", call->statement);
  if (call->statement.at) write_json(line, ",\"parameters\":", call->params);
  json_write_after(line, ",\"outcome\":", text_of(failed(e) ? e->code : "ok"));
  if (failed(e)) json_write_after(line, ",\"message\":", text_of(e->message));
  buffer_format(line, ",\"rows\":%lld,\"ms\":%.3f}\n", failed(e) ? 0 : (long long)call->rows,
                (double)micros / 1000);
}

bool audit_write(tool_call *call, text arguments, int64_t micros, error *e) {
  server *s = call->request->server;
  if (s->audit_file < 0) return true;
  buffer line = {};
  write_entry(&line, call, arguments, micros);
  pthread_mutex_lock(&s->audit_lock);
  if (line.failed || !write_all(s->audit_file, buffer_view(&line)))
    system_error(e, "the result is withheld, because the audit log cannot be written");
  pthread_mutex_unlock(&s->audit_lock);
  buffer_free(&line);
  return !failed(e);
}
