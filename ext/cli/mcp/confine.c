/* Limits on the process that runs a script, which hold even if a script breaks out of Lua. */
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/mcp/script.h"

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#ifdef __x86_64__
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(SECCOMP_RET_ALLOW)

static bool forbid_system_calls(void) {
  struct sock_filter rules[] = {LOAD(arch),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCHITECTURE, 1, 0),
                                RETURN(SECCOMP_RET_KILL),
                                LOAD(nr),
                                ALLOW(read),
                                ALLOW(write),
                                ALLOW(brk),
                                ALLOW(mmap),
                                ALLOW(mremap),
                                ALLOW(munmap),
                                ALLOW(madvise),
                                ALLOW(clock_gettime),
                                ALLOW(sigaltstack),
                                ALLOW(rt_sigreturn),
                                ALLOW(exit_group),
                                RETURN(SECCOMP_RET_ERRNO | EPERM)};
  struct sock_fprog program = {COUNT_OF(rules), rules};
  /* EINVAL is a kernel or an emulator without seccomp, where the other limits must do. */
  return !prctl(PR_SET_PDEATHSIG, SIGKILL) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
         (!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) || errno == EINVAL);
}
#else
static bool forbid_system_calls(void) {
  return true;
}
#endif

static bool lower_limit(int resource, rlim_t most) {
  struct rlimit limit;
  if (getrlimit(resource, &limit)) return false;
  return limit.rlim_max < most || !setrlimit(resource, &(struct rlimit){most, most});
}

bool confine_process([[maybe_unused]] int64_t most_bytes, int64_t cpu_ms) {
  enum { MOST_FILES = 4096, ROOM_BESIDE_LUA = 256 << 20 };
  for (int file = STDOUT_FILENO; file < MOST_FILES; file++) close(file);
  /* A sanitizer maps terabytes, and only Linux counts mappings as data. */
#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  if (!lower_limit(RLIMIT_DATA, 2 * (rlim_t)most_bytes + ROOM_BESIDE_LUA)) return false;
#endif
  return lower_limit(RLIMIT_CPU, (rlim_t)cpu_ms / 1000 + 2) && lower_limit(RLIMIT_CORE, 0) &&
         lower_limit(RLIMIT_FSIZE, 0) && lower_limit(RLIMIT_NPROC, 0) &&
         lower_limit(RLIMIT_NOFILE, 0) && forbid_system_calls();
}
