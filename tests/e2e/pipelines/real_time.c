/* real_time PAIR MISDEED: runs a model of x[48, 48] where any allocation, lock or system call ends the
 * process. It commits the misdeed itself, unless that is "quiet". */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <ingot/ingot.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile int is_guarded;

static void say(const char* line, int status) {
  _exit(write(STDOUT_FILENO, line, strlen(line)) > 0 ? status : 1);
}

static void forbid(const char* line) {
  if (is_guarded) say(line, 3);
}

/* The runtime and the C++ library find these before the C library's. */
#define GUARD(line, result, name, parameters, arguments)        \
  result name parameters {                                      \
    static result(*real) parameters;                            \
    forbid(line);                                               \
    if (real == NULL) *(void**)&real = dlsym(RTLD_NEXT, #name); \
    return real arguments;                                      \
  }
GUARD("allocation\n", void*, malloc, (size_t bytes), (bytes))
GUARD("allocation\n", void*, realloc, (void* memory, size_t bytes), (memory, bytes))
GUARD("allocation\n", void*, aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
GUARD("allocation\n", int, posix_memalign, (void** to, size_t alignment, size_t bytes),
      (to, alignment, bytes))
GUARD("lock\n", int, pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))
GUARD("lock\n", int, pthread_mutex_trylock, (pthread_mutex_t * mutex), (mutex))
GUARD("lock\n", int, pthread_rwlock_rdlock, (pthread_rwlock_t * lock), (lock))
GUARD("lock\n", int, pthread_rwlock_wrlock, (pthread_rwlock_t * lock), (lock))

static void on_system_call(int signal) {
  (void)signal;
  say("system call\n", 3);
}

/* All but those with which this program reports. */
static void forbid_system_calls(void) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrusage, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  signal(SIGSYS, on_system_call);
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    say("no seccomp\n", 1);
}

static long page_faults(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

static void check(IngotStatus status) {
  if (status != INGOT_OK) say(ingot_last_error(), 1);
}

/* Kernels keep tiles on the stack, whose pages are the program's own to fault in. */
static void touch_stack(void) {
  volatile char stack[1 << 18];
  for (size_t i = 0; i < sizeof stack; i += 1024) stack[i] = 0;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  IngotModel* model = NULL;
  IngotContext* context = NULL;
  check(ingot_model_load(argv[1], NULL, &model));
  const IngotContextOptions options = {.struct_size = sizeof options, .threads = 1};
  check(ingot_context_create(model, &options, &context));

  float x[48 * 48] = {0};
  int64_t shape[] = {48, 48};
  const IngotNamedTensor input = {"x", {x, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0}};
  IngotNamedTensor output = {.name = "y"};
  check(ingot_context_run_named(context, &input, 1, &output, 1, NULL));
  check(ingot_context_reset_state(context, NULL));
  check(ingot_context_prefault(context));
  touch_stack();

  forbid_system_calls();
  is_guarded = 1;
  const long before = page_faults();
  for (int run = 0; run < 48 * 48; ++run) {
    x[run] = (float)run / 1000;
    check(ingot_context_run_named(context, &input, 1, &output, 1, NULL));
  }
  const long faults = page_faults() - before;

  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  if (strcmp(argv[2], "allocation") == 0) check(ingot_context_create(model, &options, &context));
  if (strcmp(argv[2], "lock") == 0) pthread_mutex_lock(&mutex);
  if (strcmp(argv[2], "call") == 0) sched_yield();
  char line[64];
  snprintf(line, sizeof line, "%ld page faults\n", faults);
  say(line, 0);
}
