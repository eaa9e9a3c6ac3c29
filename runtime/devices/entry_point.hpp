// Functions of a GPU's driver, which is opened at run time.
#pragma once

#include <cstdint>

namespace ingot::runtime {

/// Stays open for good, since drivers start threads and do not survive being unloaded.
class DriverLibrary {
 public:
  /// `advice` ends the message if the file or one of its functions is missing. If the program has a function
  /// called `linked_symbol` already, the driver that it came with is used in place of the file.
  DriverLibrary(const char* file, const char* advice, const char* linked_symbol = nullptr);

  [[nodiscard]] void* find(const char* symbol) const;

 private:
  const char* file_;
  const char* advice_;
  void* handle_;
};

/// In both CUDA and OpenCL, 0 is success.
using DriverStatus = int32_t;
using DriverFailure = void (*)(const char* function, DriverStatus status);

template <DriverFailure Refuse, typename Signature>
class EntryPoint;

template <DriverFailure Refuse, typename Result, typename... Parameters>
class EntryPoint<Refuse, Result(Parameters...)> {
 public:
  EntryPoint(const DriverLibrary& library, const char* symbol)
      : symbol_(symbol), function_(reinterpret_cast<Result (*)(Parameters...)>(library.find(symbol))) {}

  /// Throws on failure.
  void operator()(Parameters... arguments) const { check(function_(arguments...)); }

  /// Leaves failure to the caller.
  Result attempt(Parameters... arguments) const { return function_(arguments...); }

  void check(DriverStatus status) const {
    if (status != 0) Refuse(symbol_, status);
  }

 private:
  const char* symbol_;
  Result (*function_)(Parameters...);
};

}  // namespace ingot::runtime
