#include "cli/tensors/tensor_file.hpp"

#include <algorithm>
#include <array>

#include "cli/tensors/npy.hpp"
#include "cli/tensors/npz.hpp"
#include "cli/tensors/values.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

bool is_npy(std::string_view content) { return content.starts_with(npy_magic); }

std::vector<StoredTensor> open_numpy_file(std::string content) {
  if (is_npy(content)) {
    StoredTensor array = summarize_npy(content, content.size());
    array.load = [tensor = decode_npy(content)] { return tensor; };
    return {array};
  }
  if (content.starts_with(zip_magic)) return open_npz(std::move(content));
  if (content.empty()) refuse("it is empty");
  if (content.starts_with("version https://git-lfs")) {
    throw Error("it is a Git LFS pointer", "run `git lfs pull`");
  }
  throw Error("it is not an .npz or .npy file",
              "save arrays with np.savez or np.save, or as an ONNX .pb file");
}

std::vector<StoredTensor> open_tensor_file(const std::string& path) {
  if (path.ends_with(".pb")) {
    std::vector<StoredTensor> tensors;
    for (const auto& [name, tensor] : spelled(std::array{read_value_proto(path)}))
      tensors.push_back(as_stored(name, tensor));
    return tensors;
  }
  std::string content = read_file(path);
  const std::string context = "cannot read " + path;
  std::vector<StoredTensor> tensors =
      with_context(context, [&] { return open_numpy_file(std::move(content)); });
  // An array's damage shows only when it is loaded, and the error should name the file then too.
  for (StoredTensor& tensor : tensors) {
    tensor.load = [load = std::move(tensor.load), context] { return with_context(context, load); };
  }
  return tensors;
}

/// np.savez calls the first array that it is given without a name "arr_0".
bool is_unnamed(const StoredTensor& tensor) { return tensor.name.empty() || tensor.name == "arr_0"; }

}  // namespace

std::vector<StoredTensor> open_tensor_files(std::span<const std::string> paths) {
  std::vector<StoredTensor> tensors;
  for (const std::string& path : paths)
    std::ranges::move(open_tensor_file(path), std::back_inserter(tensors));
  return tensors;
}

std::vector<std::string> with_external_data(std::span<const std::string> paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    files.push_back(path);
    if (path.ends_with(".pb")) std::ranges::move(external_files_of_tensor(path), std::back_inserter(files));
  }
  return files;
}

Destination claim_tensor_file(OutputFiles& outputs, const std::string& path) {
  return outputs.claim(
      path, path.ends_with(".npy") ? FileKind{"an .npy file", is_npy} : FileKind{"an .npz file", is_npz});
}

void write_tensor_file(const Destination& destination, std::span<const NamedTensor> tensors) {
  const std::string& path = destination.path();
  const bool single = path.ends_with(".npy");
  if (single && tensors.size() != 1) {
    throw Error(fmt::format("cannot write {} to {}", counted(tensors.size(), "array"), path),
                "name an .npz file");
  }
  write_file(destination, single ? encode_npy(tensors.front().tensor) : encode_npz(tensors));
}

std::vector<const StoredTensor*> match_by_name(std::span<const StoredTensor> tensors,
                                               std::span<const std::string> names, std::string_view role) {
  if (tensors.size() == 1 && names.size() == 1 && is_unnamed(tensors.front())) {
    return {&tensors.front()};
  }

  std::vector<const StoredTensor*> matched(names.size());
  for (const StoredTensor& given : tensors) {
    const auto found = std::ranges::find(names, given.name);
    if (found == names.end()) {
      const std::string expected = names.empty() ? "none" : join(names, ", ", in_quotes);
      if (!is_unnamed(given)) {
        refuse("the model has no {0} {1}; its {0}s are: {2}", role, in_quotes(given.name), expected);
      }
      throw Error(fmt::format("an array has no name, and the model's {}s are: {}", role, expected),
                  "save arrays by name: np.savez(path, **arrays)");
    }
    const StoredTensor*& slot = matched[found - names.begin()];
    if (slot != nullptr) refuse("{} {} is given twice", role, in_quotes(given.name));
    slot = &given;
  }
  return matched;
}

}  // namespace ingot::cli
