// A target for libFuzzer: any bytes, as an ONNX file, are either imported as a sound graph or refused with an
// Error.
#include "compiler/frontends/onnx/import_log.hpp"
#include "compiler/frontends/onnx/importer.hpp"
#include "compiler/frontends/onnx/model_file.hpp"
#include "compiler/ir/graph/graph.hpp"
#include "compiler/support/error.hpp"
#include "tests/fuzz/model_mutation.hpp"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  using namespace ingot::fuzz;
  Dice dice(seed);
  onnx::ModelProto model;
  if (dice.one_in(32) || !model.ParseFromArray(data, static_cast<int>(size))) {
    return LLVMFuzzerMutate(data, size, most);
  }
  ModelMutation(model, dice).change();
  return replace_input(data, size, most, model.SerializeAsString());
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other,
                                            size_t other_size, uint8_t* out, size_t most, unsigned seed) {
  using namespace ingot::fuzz;
  Dice dice(seed);
  onnx::ModelProto model;
  onnx::ModelProto donor;
  if (!model.ParseFromArray(data, static_cast<int>(size))) return 0;
  if (!donor.ParseFromArray(other, static_cast<int>(other_size))) return 0;
  ModelMutation(model, dice).take_from(donor);
  return replace_input(out, 0, most, model.SerializeAsString());
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  using namespace ingot;
  static const fuzz::InputFile file(".onnx");
  static const KernelFiles kernels = read_kernel_files({});
  const std::string_view content = fuzz::text_of(data, size);
  if (fuzz::may_name_another_folder(content)) return -1;
  const std::string& path = file.holding(content);
  // What `inspect`, --depfile and --explain add gets a share of the inputs.
  if (size % 8 == 0) summarize_model(path);
  if (size % 8 == 1) external_files_of_model(path);
  ImportLog log;
  verify(import_model(path, {}, kernels, size % 8 == 2 ? &log : nullptr).graph);
  return 0;
} catch (const ingot::Error&) {
  return 0;
}
// NOLINTEND(readability-identifier-naming)
