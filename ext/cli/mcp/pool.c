/* The queue of calls, their connections, and cancelling. A call runs on its transport's thread. */
#include <time.h>

#include "base/timestamp.h"
#include "cli/mcp/server.h"
#include "sqlite_spans.h"

enum { OPCODES_PER_CHECK = 500, NANOS_BETWEEN_CHECKS = 50 * 1000 * 1000, NANOS = 1000000000 };

bool request_must_stop(request *r, error *e) {
  int64_t now = monotonic_micros(), stop_at = r->server->stop_at;
  if (!r->is_cancelled && r->client_left && r->client_left(r)) r->is_cancelled = true;
  if (r->is_cancelled) return !error_refuse(e, "cancelled", NO_OFFSET, "the call was cancelled");
  if (stop_at && now >= stop_at)
    return !error_refuse(e, "cancelled", NO_OFFSET, "the server is stopping");
  if (!r->script_deadline || now < r->script_deadline) return false;
  error_refuse(e, "timeout", NO_OFFSET, "the script ran past its deadline of %lld ms",
               (long long)r->server->limits.script_ms);
  return !error_hint(e, "make fewer calls, or narrow each by start_time or by project");
}

/* Unlike sqlite3_interrupt(), a flag that is polled cannot come too early or hit the next call. */
static int on_progress(void *r) {
  error reason;
  error_clear(&reason);
  return request_must_stop(r, &reason);
}

bool pool_admit(request *r, error *e) {
  server *s = r->server;
  int64_t ahead = 0;
  pthread_mutex_lock(&s->lock);
  request **last = &s->calls;
  for (; *last; last = &(*last)->next) ahead++;
  bool has_room = ahead < s->limits.workers + s->limits.queue;
  if (has_room) *last = r;
  pthread_mutex_unlock(&s->lock);
  if (has_room) return true;
  error_refuse(e, "queue_full", NO_OFFSET, "%lld calls are running or waiting", (long long)ahead);
  return error_hint(e, "try again when one has ended");
}

static bool has_turn(const request *r) {
  int64_t ahead = 0;
  for (const request *other = r->server->calls; other != r; other = other->next) ahead++;
  return ahead < r->server->limits.workers;
}

/* Wakes now and then, since nothing signals that a client has hung up. */
static void wait_for_change(server *s) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_nsec += NANOS_BETWEEN_CHECKS;
  until.tv_sec += until.tv_nsec / NANOS;
  until.tv_nsec %= NANOS;
  pthread_cond_timedwait(&s->turn_changed, &s->lock, &until);
}

static connection *open_guarded(server *s, error *e) {
  connection *c = cli_open(s->database, SQLITE_OPEN_READONLY, e);
  if (!c) return e->code = "backend_unavailable", nullptr;
  char *message;
  pthread_mutex_lock(&s->open_lock); /* cJSON, which reads the policy, writes a global */
  int rc = sqlite3_spans_guard(c->db, s->policy, nullptr, nullptr, &message);
  pthread_mutex_unlock(&s->open_lock);
  if (rc == SQLITE_OK) return c;
  error_set(e, rc, "%s", message ? message : "out of memory");
  sqlite3_free(message);
  sqlite3_close(c->db);
  return nullptr;
}

bool pool_take_turn(request *r, error *e) {
  server *s = r->server;
  pthread_mutex_lock(&s->lock);
  while (!has_turn(r) && !request_must_stop(r, e)) wait_for_change(s);
  connection *c = !failed(e) && s->idle_count ? s->idle[--s->idle_count] : nullptr;
  pthread_mutex_unlock(&s->lock);
  int was_replaced = 0;
  if (c) sqlite3_file_control(c->db, "main", SQLITE_FCNTL_HAS_MOVED, &was_replaced);
  if (was_replaced) sqlite3_close(c->db), c = nullptr;
  if (!c && !failed(e)) c = open_guarded(s, e);
  /* This replaces the profile's handler; safe_sql(), all that runs here, keeps its own deadline. */
  if (c) sqlite3_progress_handler(c->db, OPCODES_PER_CHECK, on_progress, r);
  return (r->connection = c);
}

void pool_leave(request *r) {
  server *s = r->server;
  if (r->connection) sqlite3_progress_handler(r->connection->db, 0, nullptr, nullptr);
  pthread_mutex_lock(&s->lock);
  request **place = &s->calls;
  while (*place != r) place = &(*place)->next;
  *place = r->next;
  if (r->connection) s->idle[s->idle_count++] = r->connection;
  r->connection = nullptr;
  pthread_cond_broadcast(&s->turn_changed);
  pthread_mutex_unlock(&s->lock);
}

/* Over HTTP, clients number their requests alike, and only a session tells them apart. */
static bool is_from_same_client(const request *call, const request *notice) {
  return !call->headers || (!call->is_modern && text_equal(text_of(call->headers->session),
                                                           text_of(notice->headers->session)));
}

void pool_cancel(const request *notice, text id) {
  server *s = notice->server;
  pthread_mutex_lock(&s->lock);
  for (request *r = s->calls; r; r = r->next)
    if (text_equal(r->id, id) && is_from_same_client(r, notice)) r->is_cancelled = true;
  pthread_cond_broadcast(&s->turn_changed);
  pthread_mutex_unlock(&s->lock);
}
