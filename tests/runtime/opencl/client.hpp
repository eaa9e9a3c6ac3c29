// A program that has its own OpenCL context, queue and buffers.
#pragma once

#include <CL/cl.h>

#include <functional>
#include <ingot/ingot.hpp>
#include <vector>

#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"

namespace ingot::testing {

inline constexpr DLDevice on_opencl{kDLOpenCL, 0};

inline DLTensor view(cl_mem memory, const Sizes& shape, size_t byte_offset = 0) {
  DLTensor tensor = tensor_view(memory, dl_type_of<float>(), shape, on_opencl);
  tensor.byte_offset = byte_offset;
  return tensor;
}

class Client {
 public:
  Client();
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// The fixture's graph for OpenCL, in this context.
  [[nodiscard]] Model load(std::string_view patch = "{}") const;

  cl_command_queue make_queue(cl_command_queue_properties properties = 0);
  cl_mem make_buffer(const Values& values, cl_mem_flags flags = CL_MEM_READ_WRITE);
  cl_mem make_buffer_over(float* host, size_t count);
  cl_mem make_sub_buffer(cl_mem parent, cl_buffer_region region);

  /// Holds back what follows on `held` until the result is called.
  std::function<void()> hold(cl_command_queue held);

  void run(Context& context, DLTensor x, DLTensor y) const { context.run({&x, 1}, {&y, 1}, {queue_}); }
  [[nodiscard]] Values read(cl_mem memory, size_t count) const;
  [[nodiscard]] Values read(const DLTensor& tensor) const;
  [[nodiscard]] cl_command_queue queue() const { return queue_; }

 private:
  cl_mem keep(cl_mem memory);

  cl_device_id device_ = nullptr;
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  std::vector<std::function<void()>> releases_;
};

}  // namespace ingot::testing
