/* For LD_PRELOAD. Of the calls that change files, number FAIL_AT fails for lack of space, or raises the
 * signal FAIL_SIGNAL if that is set. It names the call on standard error. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static int fails(const char* call) {
  static long calls = 0;
  if (++calls != strtol(getenv("FAIL_AT"), NULL, 10)) return 0;
  fprintf(stderr, "struck %s\n", call);
  const char* signal = getenv("FAIL_SIGNAL");
  if (signal != NULL) return raise((int)strtol(signal, NULL, 10));
  errno = ENOSPC;
  return 1;
}

#define FAILING(result, call, parameters, ...)                                               \
  result call parameters {                                                                   \
    return fails(#call) ? -1 : ((result(*) parameters)dlsym(RTLD_NEXT, #call))(__VA_ARGS__); \
  }

FAILING(ssize_t, write, (int file, const void* bytes, size_t count), file, bytes, count)
FAILING(ssize_t, writev, (int file, const struct iovec* pieces, int count), file, pieces, count)
FAILING(ssize_t, pwrite, (int file, const void* bytes, size_t count, off_t at), file, bytes, count, at)
FAILING(int, fdatasync, (int file), file)
FAILING(int, mkdir, (const char* path, mode_t mode), path, mode)
FAILING(int, rename, (const char* from, const char* to), from, to)
