#pragma once

#include <pthread.h>

#include <csignal>
#include <initializer_list>

namespace ingot::runtime {

/// The thread blocks all signals but faults, so the host's handlers run on the host's own threads. False if
/// the system has no more threads.
inline bool start_thread(pthread_t& thread, void* (*entry)(void*), void* argument) {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  const bool has_started = pthread_create(&thread, nullptr, entry, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return has_started;
}

}  // namespace ingot::runtime
