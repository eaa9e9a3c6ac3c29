#include "runtime/devices/gpu_model.hpp"

#include <algorithm>
#include <map>

#include "runtime/devices/cuda/device.hpp"
#include "runtime/devices/opencl/device.hpp"

namespace ingot::runtime {

GpuModel::GpuModel(std::span<const Plan> plans, const IngotLibrary& library,
                   const IngotModelOptions& options) {
  if (plans.front().target.device_type == kDLCUDA) {
    device_ = std::make_unique<cuda::CudaDevice>(plans, library.gpu_code, options);
  } else {
    device_ = std::make_unique<opencl::OpenClDevice>(plans, library.gpu_code, options);
  }
  upload_weights(plans, static_cast<const std::byte*>(library.weights));
}

/// In as few pieces as the device's limit on one allocation permits.
void GpuModel::upload_weights(std::span<const Plan> plans, const std::byte* weights) {
  std::map<size_t, size_t> by_offset;  // their bytes
  for (const Plan& plan : plans) {
    for (const BufferPlan& buffer : plan.buffers) {
      if (buffer.on_gpu && buffer.kind == BufferKind::weight)
        by_offset[buffer.place] = std::max(by_offset[buffer.place], buffer.bytes);
    }
  }
  const auto end_of = [](auto entry) { return entry->first + entry->second; };
  for (auto first = by_offset.begin(); first != by_offset.end();) {
    const size_t start = first->first;
    size_t end = end_of(first);
    auto next = std::next(first);
    for (; next != by_offset.end() && end_of(next) - start <= device_->max_allocation_bytes(); ++next) {
      end = std::max(end, end_of(next));
    }
    const Address piece = pieces_.emplace_back(*device_, end - start).address();
    if (end != start) device_->write(piece, {weights + start, weights + end});
    for (; first != next; ++first) weights_[first->first] = piece + (first->first - start);
  }
}

}  // namespace ingot::runtime
