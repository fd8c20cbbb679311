/* The stdio transport. Threads take turns to read; the one that reads a call passes the turn on
 * and runs the call itself, so no call waits for a hand-over and a cancellation is always read. */
#include <errno.h>
#include <unistd.h>

#include "base/timestamp.h"
#include "cli/mcp/server.h"

enum { READ_SIZE = 1 << 16, GRACE_AT_END_MICROS = 2000 * 1000 };

typedef struct {
  server *server;
  pthread_mutex_t reading, writing;
  atomic_int free_threads;
  atomic_bool has_ended;
  /* Under `reading`: */
  pthread_t *threads;
  int thread_count;
  text unread;
  char block[READ_SIZE];
} channel;

/* Gives the calls in progress `grace` to answer, for input that was piped from a file. */
static void end_input(channel *c, int64_t grace) {
  if (!atomic_exchange(&c->has_ended, true) || !grace)
    c->server->stop_at = monotonic_micros() + grace;
}

/* Keeps at most one block more than LONGEST_MESSAGE. */
static void read_line(channel *c, buffer *line) {
  while (!c->has_ended) {
    const char *end = memchr(c->unread.at, '\n', c->unread.size);
    size_t size = end ? (size_t)(end - c->unread.at) : c->unread.size;
    if (line->size <= LONGEST_MESSAGE) buffer_add(line, c->unread.at, size);
    if (end) {
      c->unread = (text){end + 1, c->unread.size - size - 1};
      return;
    }
    /* NOLINTNEXTLINE(*BlockInCriticalSection): the lock is the turn to read */
    ssize_t count = read(STDIN_FILENO, c->block, READ_SIZE);
    c->unread = (text){c->block, count > 0 ? (size_t)count : 0};
    if (count == 0 || (count < 0 && errno != EINTR)) end_input(c, GRACE_AT_END_MICROS);
  }
}

static void send_reply(channel *c, request *r) {
  if (r->is_cancelled || (!r->reply.size && !r->reply.failed)) return;
  buffer_char(&r->reply, '\n');
  if (r->reply.failed) {
    buffer_free(&r->reply);
    message_refuse(r, 500, RPC_INTERNAL_ERROR, "out of memory");
    buffer_char(&r->reply, '\n');
  }
  pthread_mutex_lock(&c->writing);
  if (r->reply.failed || !write_all(STDOUT_FILENO, buffer_view(&r->reply))) end_input(c, 0);
  pthread_mutex_unlock(&c->writing);
}

static void *serve(void *state);

/* If no thread can be had, this one reads again after its call. */
static void pass_turn(channel *c) {
  const server_limits *limits = &c->server->limits;
  if (--c->free_threads > 0 || c->has_ended || c->thread_count == limits->workers + limits->queue ||
      pthread_create(&c->threads[c->thread_count], nullptr, serve, c))
    return;
  c->thread_count++;
  c->free_threads++;
}

static void *serve(void *state) {
  channel *c = state;
  while (!c->has_ended) {
    request r = {.server = c->server};
    buffer line = {};
    bool is_call = false;
    pthread_mutex_lock(&c->reading);
    read_line(c, &line);
    if (line.size > LONGEST_MESSAGE)
      message_refuse_size(&r, buffer_view(&line));
    else if (!(r.reply.failed = line.failed) && text_trim(buffer_view(&line)).size)
      is_call = message_read(&r, buffer_view(&line));
    if (is_call)
      pass_turn(c);
    else
      send_reply(c, &r); /* before the next is read, so that these keep their order */
    pthread_mutex_unlock(&c->reading);
    if (is_call) {
      message_run(&r);
      c->free_threads++;
      send_reply(c, &r);
    }
    buffer_free(&r.reply);
    buffer_free(&line);
  }
  return nullptr;
}

bool serve_stdio(server *s) {
  channel c = {s, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, 1, .unread = TEXT("")};
  c.threads = ARENA_ARRAY(&s->memory, pthread_t, s->limits.workers + s->limits.queue);
  if (!c.threads) return false;
  serve(&c);
  pthread_mutex_lock(&c.reading); /* after which no thread starts another */
  pthread_mutex_unlock(&c.reading);
  for (int i = 0; i < c.thread_count; i++) pthread_join(c.threads[i], nullptr);
  return true;
}
