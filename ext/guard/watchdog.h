/* Deadlines for a host whose SQLite has no progress handler, as better-sqlite3's has not. There a
 * thread waits for the deadline and calls sqlite3_interrupt(). Anywhere else no thread starts. */
#ifndef GUARD_WATCHDOG_H
#define GUARD_WATCHDOG_H

#include <pthread.h>

#include "base/error.h"

/* Starts zeroed. */
typedef struct {
  bool is_running, must_end;
  pthread_t thread;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  sqlite3 *db;
  int64_t deadline, wakes_at;
} watchdog;

/* sqlite3_progress_handler(), where there is one. */
void progress_watch(sqlite3 *db, int opcodes, int (*handler)(void *), void *state);

/* Does nothing if the thread is running already, or is not needed. */
bool watchdog_start(watchdog *dog, error *e);
/* `deadline` is in monotonic_micros(). Pass a NULL `db` for none, and do so before `db` closes. */
void watchdog_set(watchdog *dog, sqlite3 *db, int64_t deadline);
void watchdog_end(watchdog *dog);

#endif
