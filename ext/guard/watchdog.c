#include "guard/watchdog.h"

#include <signal.h>
#include <time.h>

#include "base/timestamp.h"

/* An interrupt between two statements is forgotten, so it is repeated. */
enum { REPEAT_MICROS = 5000 };

static bool has_progress_handler(void) {
#ifdef SQLITE_CORE
  return true;
#else
  return sqlite3_api->progress_handler != nullptr;
#endif
}

void progress_watch(sqlite3 *db, int opcodes, int (*handler)(void *), void *state) {
  if (has_progress_handler()) sqlite3_progress_handler(db, opcodes, handler, state);
}

static void wait_for(watchdog *dog, int64_t micros) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  micros += until.tv_nsec / 1000;
  until.tv_sec += micros / MICROS_PER_SECOND;
  until.tv_nsec = micros % MICROS_PER_SECOND * 1000;
  pthread_cond_timedwait(&dog->changed, &dog->lock, &until);
}

static void *watch(void *state) {
  watchdog *dog = state;
  pthread_mutex_lock(&dog->lock);
  while (!dog->must_end) {
    int64_t now = monotonic_micros();
    bool is_late = dog->db && now >= dog->deadline;
    if (is_late) sqlite3_interrupt(dog->db);
    dog->wakes_at = !dog->db ? now + MICROS_PER_DAY : is_late ? now + REPEAT_MICROS : dog->deadline;
    wait_for(dog, dog->wakes_at - now);
  }
  pthread_mutex_unlock(&dog->lock);
  return nullptr;
}

bool watchdog_start(watchdog *dog, error *e) {
  if (dog->is_running || has_progress_handler()) return true;
  *dog = (watchdog){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
  /* The thread inherits this mask, and so never takes a signal that is meant for the host. */
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  dog->is_running = pthread_create(&dog->thread, nullptr, watch, dog) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return dog->is_running ||
         error_set(e, SQLITE_ERROR, "could not start the thread that keeps deadlines");
}

void watchdog_set(watchdog *dog, sqlite3 *db, int64_t deadline) {
  if (!dog->is_running) return;
  pthread_mutex_lock(&dog->lock);
  dog->db = db;
  dog->deadline = deadline;
  if (db && deadline < dog->wakes_at) pthread_cond_signal(&dog->changed);
  pthread_mutex_unlock(&dog->lock);
}

void watchdog_end(watchdog *dog) {
  if (!dog->is_running) return;
  pthread_mutex_lock(&dog->lock);
  dog->must_end = true;
  pthread_cond_signal(&dog->changed);
  pthread_mutex_unlock(&dog->lock);
  pthread_join(dog->thread, nullptr);
  pthread_cond_destroy(&dog->changed);
  pthread_mutex_destroy(&dog->lock);
  dog->is_running = false;
}
