/* The Streamable HTTP transport, with plain JSON replies and a thread for each connection. */
#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/number.h"
#include "base/timestamp.h"
#include "cli/mcp/server.h"

enum { MOST_CONNECTIONS = 512, IDLE_SECONDS = 120, SECRET_SIZE = 48 };

typedef struct {
  server *server;
  const char *token, *host;
} endpoint;

typedef struct {
  request request;
  int socket;
  buffer body;
} exchange;

bool http_parse_address(arena *a, const char *spelling, http_address *address) {
  const char *colon = strrchr(spelling, ':');
  text host = {spelling, colon ? (size_t)(colon - spelling) : 0};
  if (host.size > 2 && host.at[0] == '[' && host.at[host.size - 1] == ']')
    host = (text){host.at + 1, host.size - 2};
  *address = (http_address){arena_copy(a, host.size ? host : TEXT("127.0.0.1")),
                            colon ? colon + 1 : spelling};
  int64_t port;
  if (!is_digit(*address->port) || !number_parse_integer(text_of(address->port), &port) ||
      port > UINT16_MAX)
    return error_set(a->error, SQLITE_ERROR, "--http takes PORT or HOST:PORT, not %s", spelling),
           false;
  return address->host;
}

const char *http_url(arena *a, http_address address) {
  return arena_format(a, strchr(address.host, ':') ? "http://[%s]:%s%s" : "http://%s:%s%s",
                      address.host, address.port, HTTP_PATH);
}

static bool make_secret(char secret[SECRET_SIZE + 1]) {
  unsigned char random[SECRET_SIZE / 2];
  if (getentropy(random, sizeof random)) return false;
  for (size_t i = 0; i < sizeof random; i++) snprintf(secret + 2 * i, 3, "%02x", random[i]);
  return true;
}

static const char *header(struct MHD_Connection *client, const char *name) {
  return MHD_lookup_connection_value(client, MHD_HEADER_KIND, name);
}

/* The name in "name", "name:port" or "[name]:port"; NO_TEXT for anything else. */
static text host_name(const char *authority) {
  if (!authority) return NO_TEXT;
  bool is_bracketed = *authority == '[';
  text name = {authority + is_bracketed,
               strcspn(authority + is_bracketed, is_bracketed ? "]" : ":")};
  const char *rest = name.at + name.size;
  if (is_bracketed && *rest++ != ']') return NO_TEXT;
  if (*rest == ':') rest += 1 + strspn(rest + 1, "0123456789");
  return *rest ? NO_TEXT : name;
}

static bool is_listed(text name, const char *const *list, int count) {
  for (int i = 0; name.size && i < count; i++)
    if (text_is_name(name, list[i])) return true;
  return false;
}

static bool is_loopback(text name) {
  static const char *const NAMES[] = {"localhost", "127.0.0.1", "::1"};
  return is_listed(name, NAMES, COUNT_OF(NAMES));
}

/* A page that rebinds its own name to this address still sends that name. */
static bool host_is_allowed(const endpoint *at, const char *authority) {
  text name = host_name(authority);
  return is_loopback(name) || is_listed(name, &at->host, 1) ||
         is_listed(name, at->server->hosts, at->server->host_count);
}

static bool origin_is_allowed(const server *s, const char *origin) {
  if (!origin || is_listed(text_of(origin), s->origins, s->origin_count)) return true;
  const char *scheme_end = strstr(origin, "://");
  return scheme_end && is_loopback(host_name(scheme_end + 3));
}

/* Takes the same time wherever the first difference is. */
static bool has_token(const char *authorization, const char *token) {
  static const char SCHEME[] = "Bearer ";
  if (!authorization || sqlite3_strnicmp(authorization, SCHEME, sizeof SCHEME - 1)) return false;
  text given = text_trim(text_of(authorization + sizeof SCHEME - 1));
  size_t size = strlen(token), difference = given.size ^ size;
  for (size_t i = 0; i < given.size; i++)
    difference |= (unsigned char)(given.at[i] ^ token[i % size]);
  return !difference;
}

static bool check_headers(const endpoint *at, struct MHD_Connection *client, const char *path,
                          const char *method, request *r) {
  static const char JSON[] = "application/json";
  const char *type = header(client, "Content-Type");
  const struct {
    bool holds;
    int status;
    const char *fault;
  } RULES[] = {{host_is_allowed(at, header(client, "Host")), 403,
                "this Host is not allowed; add it to \"hosts\" in --config"},
               {origin_is_allowed(at->server, header(client, "Origin")), 403,
                "this Origin is not allowed; add it to \"origins\" in --config"},
               {has_token(header(client, "Authorization"), at->token), 401,
                "send the server's token, as Authorization: Bearer TOKEN"},
               {!strcmp(path, HTTP_PATH), 404, "the endpoint is " HTTP_PATH},
               {!strcmp(method, "POST"), 405, "only POST is served"},
               {type && !sqlite3_strnicmp(type, JSON, sizeof JSON - 1), 415,
                "Content-Type must be application/json"}};
  for (size_t i = 0; i < COUNT_OF(RULES); i++)
    if (!RULES[i].holds)
      return message_refuse(r, RULES[i].status, RPC_INVALID_REQUEST, "%s", RULES[i].fault), false;
  return true;
}

/* In the older revisions a lost connection does not cancel the call. */
static bool client_left(const request *r) {
  if (!r->is_modern) return false;
  char next;
  ssize_t count = recv(((const exchange *)r)->socket, &next, 1, MSG_PEEK | MSG_DONTWAIT);
  return count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
}

static enum MHD_Result respond(struct MHD_Connection *client, request *r) {
  char session[SECRET_SIZE + 1];
  if (r->reply.failed) r->reply.size = 0, r->http_status = 500;
  /* A session is never looked up: it only says whose request a cancellation names. */
  const char *const headers[][2] = {
      {"Content-Type", r->reply.size ? "application/json" : nullptr},
      {"Cache-Control", "no-store"},
      {"WWW-Authenticate", r->http_status == 401 ? "Bearer" : nullptr},
      {"Allow", r->http_status == 405 ? "POST" : nullptr},
      {"Mcp-Session-Id", r->starts_session && make_secret(session) ? session : nullptr}};
  struct MHD_Response *response =
      MHD_create_response_from_buffer(r->reply.size, r->reply.at, MHD_RESPMEM_PERSISTENT);
  if (!response) return MHD_NO;
  enum MHD_Result ok = MHD_YES;
  for (size_t i = 0; ok && i < COUNT_OF(headers); i++)
    if (headers[i][1]) ok = MHD_add_response_header(response, headers[i][0], headers[i][1]);
  if (ok) ok = MHD_queue_response(client, (unsigned)r->http_status, response);
  MHD_destroy_response(response);
  return ok;
}

static void answer(struct MHD_Connection *client, exchange *x) {
  routing_headers headers = {header(client, "MCP-Protocol-Version"), header(client, "Mcp-Method"),
                             header(client, "Mcp-Name"), header(client, "Mcp-Session-Id")};
  request *r = &x->request;
  r->headers = &headers;
  if (x->body.size > LONGEST_MESSAGE)
    message_refuse_size(r, buffer_view(&x->body));
  else if (!(r->reply.failed = x->body.failed) && message_read(r, buffer_view(&x->body)))
    message_run(r);
  r->headers = nullptr;
}

/* Called for the headers, for each piece of the body, and at its end. A refused body is read and
 * dropped, since a client that is still sending would otherwise miss the reason. */
static enum MHD_Result on_request(void *state, struct MHD_Connection *client, const char *path,
                                  const char *method, const char *, const char *piece,
                                  size_t *piece_size, void **own) {
  const endpoint *at = state;
  exchange *x = *own;
  if (!x) {
    if (!(*own = x = calloc(1, sizeof *x))) return MHD_NO;
    x->request.server = at->server;
    x->request.client_left = client_left;
    x->socket = MHD_get_connection_info(client, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    check_headers(at, client, path, method, &x->request);
    return MHD_YES;
  }
  bool is_refused = x->request.http_status;
  if (*piece_size) {
    if (!is_refused && x->body.size <= LONGEST_MESSAGE) buffer_add(&x->body, piece, *piece_size);
    *piece_size = 0;
    return MHD_YES;
  }
  if (!is_refused) answer(client, x);
  return respond(client, &x->request);
}

static void on_completed(void *, struct MHD_Connection *, void **own,
                         enum MHD_RequestTerminationCode) {
  exchange *x = *own;
  if (!x) return;
  buffer_free(&x->request.reply);
  buffer_free(&x->body);
  free(x);
  *own = nullptr;
}

/* Port 0 becomes the one that the system picked. Gives -1 on an error. */
static int listen_on(arena *a, http_address *address) {
  struct addrinfo *found, wanted = {.ai_socktype = SOCK_STREAM};
  int rc = getaddrinfo(address->host, address->port, &wanted, &found);
  if (rc) return error_set(a->error, SQLITE_ERROR, "%s: %s", address->host, gai_strerror(rc)), -1;
  char port[8];
  int listener = socket(found->ai_family, SOCK_STREAM, 0);
  if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
      bind(listener, found->ai_addr, found->ai_addrlen) || listen(listener, SOMAXCONN) ||
      getsockname(listener, found->ai_addr, &found->ai_addrlen) ||
      getnameinfo(found->ai_addr, found->ai_addrlen, nullptr, 0, port, sizeof port, NI_NUMERICSERV))
    system_error(a->error, http_url(a, *address));
  else
    address->port = arena_copy(a, text_of(port));
  freeaddrinfo(found);
  if (failed(a->error) && listener >= 0) close(listener);
  return failed(a->error) ? -1 : listener;
}

bool serve_http(server *s, const char *spelling) {
  http_address address;
  char secret[SECRET_SIZE + 1];
  const char *token = getenv(TOKEN_VARIABLE);
  if (!http_parse_address(&s->memory, spelling, &address)) return false;
  endpoint at = {s, token && *token ? token : secret, address.host};
  if (at.token == secret && !make_secret(secret)) return system_error(&s->error, "getentropy");
  int listener = listen_on(&s->memory, &address), received;
  const char *url = http_url(&s->memory, address);
  if (listener < 0 || !url) return false;
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  struct MHD_Daemon *daemon = MHD_start_daemon(
      MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr,
      nullptr, on_request, &at, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_COMPLETED,
      on_completed, nullptr, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
      MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
  if (!daemon) return system_error(&s->error, "the HTTP server cannot start");
  if (at.token == secret) fprintf(stderr, "%s=%s\n", TOKEN_VARIABLE, secret);
  fprintf(stderr, "sqlite-spans: serving %s\n", url);
  sigwait(&stops, &received);
  s->stop_at = monotonic_micros();
  MHD_stop_daemon(daemon);
  return true;
}
