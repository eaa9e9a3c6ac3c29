#pragma once

#include <chrono>
#include <new>
#include <type_traits>

#include "compiler/driver/pipeline.hpp"
#include "compiler/support/error.hpp"

namespace ingot {

/// Runs the stages of a compile: it times each, and names it in any fault that is not the user's.
class Stages {
 public:
  explicit Stages(std::vector<CompileReport::StageTime>& times) : times_(times) {}

  template <class Work>
  auto run(std::string_view name, Work work) try {
    const auto start = std::chrono::steady_clock::now();
    const auto record = [&] {
      times_.push_back({std::string(name),
                        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()});
    };
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      record();
    } else {
      auto result = work();
      record();
      return result;
    }
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    refuse("there is not enough memory for the {} stage", name);
  } catch (const std::exception& fault) {
    throw Bug(fmt::format("in the {} stage: {}", name, fault.what()));
  }

 private:
  std::vector<CompileReport::StageTime>& times_;
};

}  // namespace ingot
