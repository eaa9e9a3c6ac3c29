// Classifies drawings that are in CUDA memory already. The program's own kernel and the model take turns on
// the program's stream and share its buffers: nothing is copied between them, and nothing waits until the
// end.
//
//   ingot compile samples/digits/model.onnx -o digits --target cuda
//   zero_copy digits.json
#include <cuda_runtime.h>
#include <ingot/ingot.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace {

constexpr int pixel_count = 64;
constexpr int class_count = 10;
constexpr std::array<int64_t, 4> image_shape{1, 1, 8, 8};
constexpr std::array<int64_t, 2> probabilities_shape{1, class_count};
using Probabilities = std::array<float, class_count>;

constexpr int frame_count = 3;
constexpr int drawn_digit = 2;
constexpr std::string_view drawing =
    "..###..."
    ".##.##.."
    "....##.."
    "....##.."
    "...##..."
    "..##...."
    "..#####."
    "..#####.";

__host__ __device__ float brightness(char mark) { return mark == '#' ? 1.0F : 0.0F; }

__global__ void preprocess(const char* frame, float* image) {
  image[threadIdx.x] = brightness(frame[threadIdx.x]);
}

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
}

template <typename T>
auto device_array(size_t count) {
  T* data = nullptr;
  check(cudaMalloc(&data, count * sizeof(T)));
  return std::unique_ptr<T, cudaError_t (*)(void*)>(data, cudaFree);
}

auto new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)>(stream, cudaStreamDestroy);
}

Probabilities classify_in_device_memory(const ingot::Model& model) {
  const auto stream = new_stream();
  const auto frame = device_array<char>(pixel_count);
  const auto image = device_array<float>(pixel_count);
  const auto probabilities = device_array<float>(class_count);
  check(cudaMemcpyAsync(frame.get(), drawing.data(), pixel_count, cudaMemcpyHostToDevice, stream.get()));

  ingot::Context context(model);
  const std::array inputs{ingot::tensor_view(image.get(), image_shape, model.device())};
  std::array outputs{ingot::tensor_view(probabilities.get(), probabilities_shape, model.device())};
  for (int i = 0; i < frame_count; ++i) {
    preprocess<<<1, pixel_count, 0, stream.get()>>>(frame.get(), image.get());
    check(cudaGetLastError());
    context.run(inputs, outputs, {.stream = stream.get()});
  }

  Probabilities result{};
  check(cudaMemcpyAsync(result.data(), probabilities.get(), sizeof result, cudaMemcpyDeviceToHost,
                        stream.get()));
  check(cudaStreamSynchronize(stream.get()));
  context.wait();  // throws if a kernel of the model rejected its data
  return result;
}

// The same model takes host tensors too, and then copies them itself.
Probabilities classify_in_host_memory(const ingot::Model& model) {
  std::array<float, pixel_count> image{};
  std::transform(drawing.begin(), drawing.end(), image.begin(), brightness);

  Probabilities result{};
  const std::array inputs{ingot::tensor_view(image.data(), image_shape)};
  std::array outputs{ingot::tensor_view(result.data(), probabilities_shape)};
  ingot::Context(model).run(inputs, outputs);
  return result;
}

void classify(const char* graph_path) {
  check(cudaSetDevice(0));
  const ingot::Model model(graph_path, {kDLCUDA, 0});
  const Probabilities result = classify_in_device_memory(model);

  const auto is_close = [](float a, float b) { return std::abs(a - b) <= 1e-5F; };
  if (!std::equal(result.begin(), result.end(), classify_in_host_memory(model).begin(), is_close)) {
    throw std::runtime_error("device tensors and host tensors give different results");
  }
  const auto digit = std::max_element(result.begin(), result.end()) - result.begin();
  std::cout << "This is a " << digit << ", with probability " << std::fixed << std::setprecision(3)
            << result[digit] << ", on " << model.device_name() << '\n';
  if (digit != drawn_digit) throw std::runtime_error("the drawing is of another digit");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: zero_copy PREFIX.json\n";
    return 2;
  }
  try {
    classify(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
