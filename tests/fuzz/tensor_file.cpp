// A target for libFuzzer: any bytes, as an .npy, .npz or .pb file, are either refused with an Error, or give
// tensors that can be written and read again.
#include "cli/tensors/tensor_file.hpp"

#include "cli/tensors/npy.hpp"
#include "cli/tensors/npz.hpp"
#include "compiler/support/error.hpp"
#include "tests/fuzz/target.hpp"

namespace ingot::fuzz {
namespace {

void check_round_trip(const Tensor& tensor) {
  const std::string written = cli::encode_npy(tensor);
  try {
    invariant(cli::decode_npy(written).shape() == tensor.shape(), "a tensor keeps its shape");
  } catch (const Error& error) {
    bug(error.what());
  }
}

/// `text` with one of its numbers replaced: a size in a header, mostly.
std::string with_another_number(std::string text, Dice& dice) {
  constexpr std::string_view digits = "0123456789";
  const size_t first = text.find_first_of(digits, dice.below(text.size() + 1));
  if (first == std::string::npos) return text;
  const std::string number = std::to_string(dice.integer());
  const size_t old_size = text.size();
  text.replace(first, text.find_first_not_of(digits, first) - first, number);
  constexpr size_t header_length = cli::npy_magic.size() + 2;
  if (first > header_length) text[header_length] += static_cast<char>(text.size() - old_size);
  return text;
}

}  // namespace
}  // namespace ingot::fuzz

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  using namespace ingot::fuzz;
  Dice dice(seed);
  if (!dice.one_in(4)) return LLVMFuzzerMutate(data, size, most);
  return replace_input(data, size, most, with_another_number(std::string(text_of(data, size)), dice));
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  using namespace ingot;
  static const fuzz::InputFile numpy_file(".npz");
  static const fuzz::InputFile onnx_file(".pb");
  const std::string_view content = fuzz::text_of(data, size);
  if (fuzz::may_name_another_folder(content)) return -1;
  const bool is_numpy = content.starts_with(cli::npy_magic[0]) || content.starts_with(cli::zip_magic);
  const std::array paths{(is_numpy ? numpy_file : onnx_file).holding(content)};
  for (const cli::StoredTensor& stored : cli::open_tensor_files(paths)) fuzz::check_round_trip(stored.load());
  return 0;
} catch (const ingot::Error&) {
  return 0;
}
// NOLINTEND(readability-identifier-naming)
