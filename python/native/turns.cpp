#include "python/native/turns.hpp"

#include "python/native/object.hpp"

namespace ingot::python {
namespace {

uint64_t forks = 0;

}  // namespace

Turns::Outcome Turns::take() {
  if (sem_trywait(&free_) != 0) {
    if (forks_when_taken_ != forks || Py_IsInitialized() == 0) return Outcome::abandoned;
    if (holder_ == pthread_self()) return Outcome::reentered;
    while (without_gil([this] { return sem_wait(&free_); }) != 0) {
      if (PyErr_CheckSignals() != 0) return Outcome::interrupted;
    }
  }
  holder_ = pthread_self();
  forks_when_taken_ = forks;
  return Outcome::taken;
}

void Turns::give_back() {
  holder_ = {};
  sem_post(&free_);
}

void Turns::count_fork() { ++forks; }

}  // namespace ingot::python
