/* The MCP server: its settings, and one message from its bytes to its reply. */
#ifndef MCP_SERVER_H
#define MCP_SERVER_H

#include <pthread.h>
#include <stdatomic.h>

#include "cli/cli.h"
#include "cli/mcp/tool.h"

#define SERVER_NAME "sqlite-spans"
#define TOKEN_VARIABLE "SQLITE_SPANS_TOKEN"
#define HTTP_PATH "/mcp"

enum { LONGEST_MESSAGE = 8 << 20, MOST_WORKERS = 64 };

typedef struct {
  int64_t reply_bytes, cell_bytes, workers, queue;
  int64_t script_ms, script_cpu_ms, script_bytes, script_calls;
} server_limits;

typedef struct request request;

typedef struct {
  error error; /* of the start-up; nothing below up to `lock` changes after that */
  arena memory;
  const char *database, *policy, *policy_file;
  tool *tools;
  int tool_count;
  bool has_traces;
  server_limits limits;
  const char **hosts, **origins;
  int host_count, origin_count;
  int audit_file; /* -1 for none */

  pthread_mutex_t lock, open_lock, audit_lock;
  pthread_cond_t turn_changed;
  request *calls; /* in order of arrival; the first `limits.workers` are running */
  connection *idle[MOST_WORKERS];
  int idle_count;
  _Atomic int64_t stop_at; /* when every call is cancelled; 0 until the server is stopping */
} server;

/* What an HTTP request says of its body. NULL for a header that is absent. */
typedef struct {
  const char *version, *method, *name, *session;
} routing_headers;

/* A transport fills in the first three, and calls message_read(). */
struct request {
  server *server;
  const routing_headers *headers; /* NULL on stdio */
  bool (*client_left)(const request *r);

  buffer reply; /* empty for a notification */
  int http_status;
  bool is_modern, starts_session;

  text id, arguments;
  const tool *tool;
  request *next;
  connection *connection;
  atomic_bool is_cancelled;
  int64_t script_deadline, script_calls;
};

/* server.c. `config` and `audit` may be NULL. Call server_close() even after a failure. */
bool server_open(server *s, const char *database, const char *config, const char *audit);
void server_close(server *s);
const tool *server_tool(const server *s, text name);

/* config.c: reads a file, or each *.json of a folder. */
bool config_load(server *s, const char *path);
/* Puts the file, and the tool if there is one, before the server's error. Returns false. */
bool config_blame(server *s, const char *file, const char *tool_name);

/* protocol.c. True for a tool call that has joined the queue: then message_run() must follow, on
 * any thread, while `bytes` last. Either way `reply` is the caller's to send and to free. */
bool message_read(request *r, text bytes);
void message_run(request *r);
enum { RPC_PARSE_ERROR = -32700, RPC_INVALID_REQUEST = -32600, RPC_INTERNAL_ERROR = -32603 };
void message_refuse(request *r, int http_status, int code, const char *format, ...);
/* Answers a message past LONGEST_MESSAGE, of which only `start` was kept. */
void message_refuse_size(request *r, text start);

/* pool.c: calls wait their turn, and each then has a guarded connection to itself. */
bool pool_admit(request *r, error *e);
bool pool_take_turn(request *r, error *e);
void pool_leave(request *r);
/* Cancels the call with this id from the client that sent `notice`. */
void pool_cancel(const request *notice, text id);
/* If the call is cancelled or its script is out of time, records that in `e`. */
bool request_must_stop(request *r, error *e);

/* audit.c */
bool audit_open(server *s, const char *path);
bool audit_write(tool_call *call, text arguments, int64_t micros, error *e);

/* stdio.c and http.c: each serves until it is told to stop. */
bool serve_stdio(server *s);
bool serve_http(server *s, const char *address);

typedef struct {
  const char *host, *port;
} http_address;

bool http_parse_address(arena *a, const char *spelling, http_address *address);
const char *http_url(arena *a, http_address address);

/* client_setup.c. `options` are those to repeat, with their values. */
bool print_client_setup(server *s, const char *client, const char *address,
                        const cli_option *options);

/* system.c */
bool write_all(int file, text bytes);
/* The running program's absolute path; NULL on an error. */
const char *own_path(arena *a);
bool system_error(error *e, const char *what);

#endif
