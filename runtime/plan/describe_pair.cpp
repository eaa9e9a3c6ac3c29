// A file of its own, so that only the command line links it.
#include <ingot/ingot.hpp>

#include "runtime/os/failure.hpp"
#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

std::vector<Plan> describe_pair(std::string_view path) try {
  return read_plans(pair_paths(path).graph, Purpose::describe);
} catch (const Failure& failure) {
  throw RuntimeError(failure.status(), failure.what());
}

}  // namespace ingot::runtime
