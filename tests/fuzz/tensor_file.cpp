// A target for libFuzzer: any bytes, as an .npy, .npz, .pb or .csv file, are either refused with an Error, or
// give tensors that can be written and read again. A table follows a "#".
#include "cli/tensors/tensor_file.hpp"

#include "cli/tensors/npy.hpp"
#include "cli/tensors/npz.hpp"
#include "cli/tensors/table/csv.hpp"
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

/// For a model that takes a string, an integer and a matrix.
void read_table(std::string_view content) {
  static constexpr std::array<int64_t, 2> free{-1, -1};
  const auto input = [](const char* name, DLDataType type, int32_t rank) {
    return IngotTensorInfo{.name = name, .dtype = type, .ndim = rank, .shape = free.data()};
  };
  const cli::TableRequest request{{input("s", {INGOT_DL_STRING, 64, 1}, 1), input("n", {kDLInt, 8, 1}, 1),
                                   input("x", {kDLFloat, 32, 1}, 2)}};
  std::vector<NamedTensor> tensors;
  for (const cli::StoredTensor& stored : cli::table_inputs(cli::parse_csv(content), request))
    tensors.push_back({stored.name, stored.load()});
  const std::string written = cli::encode_csv(tensors, {}, ',');
  try {
    invariant(std::ssize(cli::parse_csv(written).lines) == tensors[0].tensor.shape()[0],
              "a table keeps its rows");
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
  if (content.starts_with('#')) {
    fuzz::read_table(content.substr(1));
    return 0;
  }
  const bool is_numpy = content.starts_with(cli::npy_magic[0]) || content.starts_with(cli::zip_magic);
  const std::array paths{(is_numpy ? numpy_file : onnx_file).holding(content)};
  for (const cli::StoredTensor& stored : cli::open_tensor_files(paths)) fuzz::check_round_trip(stored.load());
  return 0;
} catch (const ingot::Error&) {
  return 0;
}
// NOLINTEND(readability-identifier-naming)
