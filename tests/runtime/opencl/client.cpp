#include "tests/runtime/opencl/client.hpp"

#include <numeric>

namespace ingot::testing {

Client::Client() {
  cl_platform_id platform = nullptr;
  REQUIRE(clGetPlatformIDs(1, &platform, nullptr) == CL_SUCCESS);
  REQUIRE(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device_, nullptr) == CL_SUCCESS);
  context_ = clCreateContext(nullptr, 1, &device_, nullptr, nullptr, nullptr);
  queue_ = make_queue();
}

Client::~Client() {
  for (const auto& release : releases_) release();
  clReleaseContext(context_);
}

Model Client::load(std::string_view patch) const {
  return Model(Pair({opencl_patch, patch}).graph(), {}, context_);
}

cl_command_queue Client::make_queue(cl_command_queue_properties properties) {
  cl_command_queue made = clCreateCommandQueue(context_, device_, properties, nullptr);
  REQUIRE(made != nullptr);
  releases_.emplace_back([made] { clReleaseCommandQueue(made); });
  return made;
}

cl_mem Client::keep(cl_mem memory) {
  REQUIRE(memory != nullptr);
  releases_.emplace_back([memory] { clReleaseMemObject(memory); });
  return memory;
}

cl_mem Client::make_buffer(const Values& values, cl_mem_flags flags) {
  return keep(clCreateBuffer(context_, flags | CL_MEM_COPY_HOST_PTR, values.size() * sizeof(float),
                             const_cast<float*>(values.data()), nullptr));
}

cl_mem Client::make_buffer_over(float* host, size_t count) {
  return keep(clCreateBuffer(context_, CL_MEM_USE_HOST_PTR, count * sizeof(float), host, nullptr));
}

cl_mem Client::make_sub_buffer(cl_mem parent, cl_buffer_region region) {
  return keep(clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr));
}

std::function<void()> Client::hold(cl_command_queue held) {
  cl_event gate = clCreateUserEvent(context_, nullptr);
  releases_.emplace_back([gate] { clReleaseEvent(gate); });
  REQUIRE(clEnqueueBarrierWithWaitList(held, 1, &gate, nullptr) == CL_SUCCESS);
  return [gate] { clSetUserEventStatus(gate, CL_COMPLETE); };
}

Values Client::read(cl_mem memory, size_t count) const {
  Values values(count);
  REQUIRE(clEnqueueReadBuffer(queue_, memory, CL_TRUE, 0, count * sizeof(float), values.data(), 0, nullptr,
                              nullptr) == CL_SUCCESS);
  return values;
}

Values Client::read(const DLTensor& tensor) const {
  REQUIRE(tensor.device.device_type == kDLOpenCL);
  const Sizes shape = shape_of(tensor);
  return read(static_cast<cl_mem>(tensor.data),
              std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()));
}

}  // namespace ingot::testing
