// Runs any pair on numeric tensors, through the runtime alone.
//
//   run_raw PREFIX.json FOLDER [THREADS]
//
// It reads FOLDER/input_0, input_1, ... and writes FOLDER/output_0, ... in the model's order. Each file is
// one line of text with the shape, such as "1 3 224 224", and then the elements as they lie in memory.
#include <ingot/ingot.hpp>

#include <cstdint>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;

struct RawTensor {
  std::vector<int64_t> shape;
  std::vector<char> bytes;
};

std::streamsize byte_count(std::span<const int64_t> shape, DLDataType dtype) {
  std::streamsize count = (dtype.bits + 7) / 8;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) throw std::runtime_error("impossible shape");
  }
  return count;
}

RawTensor read_tensor(const fs::path& path, DLDataType dtype) {
  std::ifstream file(path, std::ios::binary);
  std::string header;
  if (!std::getline(file, header)) throw std::runtime_error("cannot read " + path.string());

  RawTensor tensor;
  std::istringstream sizes(header);
  tensor.shape.assign(std::istream_iterator<int64_t>(sizes), {});
  const std::streamsize count = byte_count(tensor.shape, dtype);
  if (fs::file_size(path) != header.size() + 1 + count) {
    throw std::runtime_error(path.string() + " should have " + std::to_string(count) + " bytes of elements");
  }
  tensor.bytes.resize(count);
  if (!file.read(tensor.bytes.data(), count)) throw std::runtime_error("cannot read " + path.string());
  return tensor;
}

void write_tensor(const fs::path& path, const DLTensor& tensor) {
  std::ofstream file(path, std::ios::binary);
  const auto shape = ingot::tensor_shape(tensor);
  for (const int64_t size : shape) file << size << ' ';
  file << '\n';
  file.write(static_cast<const char*>(tensor.data) + tensor.byte_offset, byte_count(shape, tensor.dtype));
  if (!file.flush()) throw std::runtime_error("cannot write " + path.string());
}

void run(const char* graph_path, const fs::path& folder, int threads) {
  const ingot::Model model(graph_path);
  ingot::Context context(model, threads);

  std::vector<RawTensor> storage(model.input_count());
  std::vector<DLTensor> inputs(model.input_count());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const DLDataType dtype = model.input(i).dtype;
    storage[i] = read_tensor(folder / ("input_" + std::to_string(i)), dtype);
    inputs[i] = ingot::tensor_view(storage[i].bytes.data(), dtype, storage[i].shape);
  }

  const std::span<const DLTensor> outputs = context.run(inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    write_tensor(folder / ("output_" + std::to_string(i)), outputs[i]);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: run_raw PREFIX.json FOLDER [THREADS]\n";
    return 2;
  }
  try {
    run(argv[1], argv[2], argc == 4 ? std::stoi(argv[3]) : 0);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
