/* An allocator and a VFS for SQLite that fail on demand. */
#ifndef TESTS_FAULTS_H
#define TESTS_FAULTS_H

#include <execinfo.h>
#include <sqlite3.h>

#include "check.h"

typedef enum { FAULT_NONE, FAULT_MEMORY, FAULT_FILE } fault_kind;

/* Operation number `at` of this kind fails, and so does each one after it if `persists`. */
typedef struct {
  fault_kind kind;
  bool persists;
  long at, count;
} fault_plan;

static fault_plan fault;
static long live_allocations;
static sqlite3_mem_methods real_memory;
static sqlite3_vfs *real_vfs;
static struct {
  const sqlite3_io_methods *real;
  sqlite3_io_methods failing;
} file_methods[4]; /* a database and its journal have different ones */

static void *fault_place[12];
static int fault_place_depth;

static bool must_fail(fault_kind kind) {
  if (fault.kind != kind) return false;
  long number = fault.count++;
  if (number == fault.at) fault_place_depth = backtrace(fault_place, 12);
  return fault.persists ? number >= fault.at : number == fault.at;
}

/* For addr2line. */
static void print_fault_place(void) {
  backtrace_symbols_fd(fault_place, fault_place_depth, 2);
}

static void *failing_malloc(int size) {
  void *memory = must_fail(FAULT_MEMORY) ? nullptr : real_memory.xMalloc(size);
  live_allocations += memory != nullptr;
  return memory;
}

static void *failing_realloc(void *memory, int size) {
  return must_fail(FAULT_MEMORY) ? nullptr : real_memory.xRealloc(memory, size);
}

static void counted_free(void *memory) {
  live_allocations--;
  real_memory.xFree(memory);
}

static const sqlite3_io_methods *real_methods(const sqlite3_file *file) {
  int i = 0;
  while (file->pMethods != &file_methods[i].failing) i++;
  return file_methods[i].real;
}

static int failing_read(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset) {
  return must_fail(FAULT_FILE) ? SQLITE_IOERR_READ
                               : real_methods(file)->xRead(file, bytes, size, offset);
}

static int failing_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset) {
  return must_fail(FAULT_FILE) ? SQLITE_FULL
                               : real_methods(file)->xWrite(file, bytes, size, offset);
}

static int failing_open(sqlite3_vfs *, const char *name, sqlite3_file *file, int flags,
                        int *given) {
  int rc = real_vfs->xOpen(real_vfs, name, file, flags, given), i = 0;
  if (!file->pMethods) return rc;
  while (file_methods[i].real && file_methods[i].real != file->pMethods) CHECK(++i < 4);
  file_methods[i].real = file->pMethods;
  file_methods[i].failing = *file->pMethods;
  file_methods[i].failing.xRead = failing_read;
  file_methods[i].failing.xWrite = failing_write;
  file->pMethods = &file_methods[i].failing;
  return rc;
}

/* Call it before any other use of SQLite. */
static void install_faults(void) {
  static sqlite3_vfs vfs;
  CHECK(sqlite3_config(SQLITE_CONFIG_GETMALLOC, &real_memory) == SQLITE_OK);
  sqlite3_mem_methods memory = real_memory;
  memory.xMalloc = failing_malloc, memory.xRealloc = failing_realloc, memory.xFree = counted_free;
  CHECK(sqlite3_config(SQLITE_CONFIG_MALLOC, &memory) == SQLITE_OK);
  CHECK(sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0) == SQLITE_OK);
  vfs = *(real_vfs = sqlite3_vfs_find(nullptr));
  vfs.zName = "failing", vfs.xOpen = failing_open;
  CHECK(sqlite3_vfs_register(&vfs, 1) == SQLITE_OK);
}

#endif
