/* The few things that the server needs from the operating system beyond one call. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#else
#include <sys/auxv.h>
#endif

#include "cli/mcp/server.h"

bool write_all(int file, text bytes) {
  while (bytes.size) {
    ssize_t written = write(file, bytes.at, bytes.size);
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.at += written, bytes.size -= (size_t)written;
  }
  return true;
}

const char *own_path(arena *a) {
  char path[PATH_MAX];
#ifdef __APPLE__
  char link[PATH_MAX] = "";
  _NSGetExecutablePath(link, &(uint32_t){sizeof link});
#else
  const char *link = (const char *)getauxval(AT_EXECFN);
#endif
  return realpath(link, path) ? arena_copy(a, text_of(path))
                              : (system_error(a->error, link), nullptr);
}

bool system_error(error *e, const char *what) {
  return error_refuse(e, "backend_unavailable", NO_OFFSET, "%s: %s", what, strerror(errno));
}
