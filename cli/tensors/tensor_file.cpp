#include "cli/tensors/tensor_file.hpp"

#include <algorithm>

#include "cli/tensors/npy.hpp"
#include "cli/tensors/npz.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

std::vector<NamedTensor> read_tensor_file(const std::string& path) {
  if (path.ends_with(".pb")) return {read_tensor_proto(path)};
  const std::string content = read_file(path);
  try {
    if (content.starts_with(npy_magic)) return {{"", decode_npy(content)}};
    if (content.starts_with(zip_magic)) return decode_npz(content);
    if (content.empty()) refuse("it is empty");
    if (content.starts_with("version https://git-lfs")) {
      throw Error("it is a Git LFS pointer", "run `git lfs pull`");
    }
    throw Error("it is not an .npz or .npy file",
                "save arrays with np.savez or np.save, or as an ONNX .pb file");
  } catch (const Error& error) {
    throw error.within("cannot read " + path);
  }
}

/// np.savez calls the first array that it is given without a name "arr_0".
bool is_unnamed(const NamedTensor& tensor) { return tensor.name.empty() || tensor.name == "arr_0"; }

}  // namespace

std::vector<NamedTensor> read_tensor_files(std::span<const std::string> paths) {
  std::vector<NamedTensor> tensors;
  for (const std::string& path : paths) {
    for (NamedTensor& tensor : read_tensor_file(path)) tensors.push_back(std::move(tensor));
  }
  return tensors;
}

void write_tensor_file(const std::string& path, std::span<const NamedTensor> tensors) {
  const bool single = path.ends_with(".npy");
  if (single && tensors.size() != 1) {
    throw Error(fmt::format("cannot write {} to {}", counted(tensors.size(), "array"), path),
                "name an .npz file");
  }
  write_file(path, single ? encode_npy(tensors.front().tensor) : encode_npz(tensors));
}

std::vector<std::optional<Tensor>> match_by_name(std::span<const NamedTensor> tensors,
                                                 std::span<const std::string> names, std::string_view role) {
  if (tensors.size() == 1 && names.size() == 1 && is_unnamed(tensors.front())) {
    return {tensors.front().tensor};
  }

  std::vector<std::optional<Tensor>> matched(names.size());
  for (const NamedTensor& given : tensors) {
    const auto found = std::ranges::find(names, given.name);
    if (found == names.end()) {
      const std::string expected = names.empty() ? "none" : join(names, ", ", in_quotes);
      if (!is_unnamed(given)) {
        refuse("the model has no {0} {1}; its {0}s are: {2}", role, in_quotes(given.name), expected);
      }
      throw Error(fmt::format("an array has no name, and the model's {}s are: {}", role, expected),
                  "save arrays by name: np.savez(path, **arrays)");
    }
    std::optional<Tensor>& slot = matched[found - names.begin()];
    if (slot) refuse("{} {} is given twice", role, in_quotes(given.name));
    slot = given.tensor;
  }
  return matched;
}

}  // namespace ingot::cli
