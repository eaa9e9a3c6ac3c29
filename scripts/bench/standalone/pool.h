// A parallel-for on threads that spin between calls, for POSIX and Windows.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#ifdef _WIN32
#include <windows.h>
typedef HANDLE Thread;
#define THREAD_RESULT DWORD
#define START(thread, function, data) (((thread) = CreateThread(NULL, 0, function, data, 0, NULL)) != NULL)
#define JOIN(thread) WaitForSingleObject(thread, INFINITE)
#define YIELD() SwitchToThread()
#else
#include <pthread.h>
#include <sched.h>
typedef pthread_t Thread;
#define THREAD_RESULT void*
#define START(thread, function, data) (pthread_create(&(thread), NULL, function, data) == 0)
#define JOIN(thread) pthread_join(thread, NULL)
#define YIELD() sched_yield()
#endif

typedef void Job(void* job_data, size_t index);

/// Each job goes to the same thread every time, whose cache then holds its share of the tensors.
typedef struct Worker {
  _Alignas(128) atomic_bool is_busy;
  Job* job;  // null ends the thread
  void* job_data;
  size_t index;
  Thread thread;
} Worker;

enum { MOST_THREADS = 256 };
static Worker workers[MOST_THREADS];  // the caller takes the first one's place

static void wait_until(const Worker* worker, bool is_busy) {
  for (unsigned spins = 1; atomic_load_explicit(&worker->is_busy, memory_order_acquire) != is_busy; ++spins) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    if (spins % 2048 == 0) YIELD();
  }
}

static THREAD_RESULT serve(void* data) {
  Worker* worker = data;
  while (wait_until(worker, true), worker->job != NULL) {
    worker->job(worker->job_data, worker->index);
    atomic_store_explicit(&worker->is_busy, false, memory_order_release);
  }
  return 0;
}

static void hand(Worker* worker, Job* job, void* job_data) {
  worker->job = job;
  worker->job_data = job_data;
  atomic_store_explicit(&worker->is_busy, true, memory_order_release);
}

static void parallel_for(void* user_data, size_t jobs, Job* job, void* job_data) {
  (void)user_data;
  for (size_t i = 1; i < jobs; ++i) hand(&workers[i], job, job_data);
  job(job_data, 0);
  for (size_t i = 1; i < jobs; ++i) wait_until(&workers[i], false);
}

static void start_pool(size_t threads) {
  if (threads > MOST_THREADS) abort();
  for (size_t i = 1; i < threads; ++i) {
    workers[i].index = i;
    workers[i].is_busy = false;
    if (!START(workers[i].thread, serve, &workers[i])) abort();
  }
}

static void stop_pool(size_t threads) {
  for (size_t i = 1; i < threads; ++i) {
    hand(&workers[i], NULL, NULL);
    JOIN(workers[i].thread);
  }
}
