#include "cli/tensors/tensor_file.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

#include "cli/tensors/npy.hpp"
#include "cli/tensors/npz.hpp"
#include "cli/tensors/table/csv.hpp"
#include "cli/tensors/values.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

constexpr std::string_view git_lfs_magic = "version https://git-lfs";

bool is_npy(std::string_view content) { return content.starts_with(npy_magic); }

bool is_csv(std::string_view content) { return !parse_csv(content).header.empty(); }

/// In lower case, since Windows does not care.
std::string extension_of(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

std::optional<char> separator_for(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension == ".csv") return ',';
  if (extension == ".tsv") return '\t';
  return std::nullopt;
}

bool is_table(const std::string& path, std::string_view content) {
  if (is_npy(content) || content.starts_with("PK\3\4") || content.starts_with("PK\5\6")) return false;
  if (content.starts_with(git_lfs_magic)) return false;
  const std::string extension = extension_of(path);
  return separator_for(path) || extension == ".txt" || extension.empty();
}

std::vector<StoredTensor> open_numpy_file(std::string content) {
  if (is_npy(content)) {
    StoredTensor array = summarize_npy(content, content.size());
    array.load = [tensor = decode_npy(content)] { return tensor; };
    return {array};
  }
  if (content.starts_with(zip_magic)) return open_npz(std::move(content));
  if (content.empty()) refuse("it is empty");
  if (content.starts_with(git_lfs_magic)) {
    throw Error("it is a Git LFS pointer", "run `git lfs pull`");
  }
  throw Error("it is not an .npz or .npy file",
              "save arrays with np.savez or np.save, or as an ONNX .pb file; --inputs also takes a .csv");
}

std::vector<StoredTensor> open_proto(const std::string& path) {
  std::vector<StoredTensor> tensors;
  for (const auto& [name, tensor] : spelled(std::array{read_value_proto(path)}))
    tensors.push_back(as_stored(name, tensor));
  return tensors;
}

std::vector<StoredTensor> open_arrays(const std::string& path, std::string content) {
  const std::string context = "cannot read " + path;
  if (const std::string extension = extension_of(path);
      extension.starts_with(".xls") || extension == ".ods") {
    throw Error(context + ": it is a workbook", "save the sheet as \"CSV UTF-8\"");
  }
  std::vector<StoredTensor> tensors =
      with_context(context, [&] { return open_numpy_file(std::move(content)); });
  // An array's damage shows only when it is loaded, and the error should name the file then too.
  for (StoredTensor& tensor : tensors) {
    tensor.load = [load = std::move(tensor.load), context] { return with_context(context, load); };
  }
  return tensors;
}

/// Before it is read into memory.
void refuse_huge_table(const std::string& path) {
  constexpr uintmax_t limit_mib = 512;  // decode_text's
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error || !separator_for(path) || size >> 20 < limit_mib) return;
  throw Error(fmt::format("cannot read {}: a table must be under {} MiB", path, limit_mib),
              "split it, or save its columns with np.savez");
}

struct Files {
  std::vector<StoredTensor> tensors;
  std::vector<std::pair<std::string, Table>> tables;  ///< with their paths
};

Files open_files(std::span<const std::string> paths) {
  Files files;
  for (const std::string& path : paths) {
    refuse_huge_table(path);
    if (path.ends_with(".pb")) {
      std::ranges::move(open_proto(path), std::back_inserter(files.tensors));
    } else if (std::string content = read_file(path); is_table(path, content)) {
      files.tables.emplace_back(path,
                                with_context("cannot read " + path, [&] { return parse_csv(content); }));
    } else {
      std::ranges::move(open_arrays(path, std::move(content)), std::back_inserter(files.tensors));
    }
  }
  return files;
}

/// np.savez calls the first array that it is given without a name "arr_0".
bool is_unnamed(const StoredTensor& tensor) { return tensor.name.empty() || tensor.name == "arr_0"; }

}  // namespace

std::vector<StoredTensor> open_tensor_files(std::span<const std::string> paths) {
  auto [tensors, tables] = open_files(paths);
  if (tables.empty()) return std::move(tensors);
  throw Error(fmt::format("cannot read {}: only --inputs takes a table", tables[0].first),
              "save arrays with np.savez or np.save, or as an ONNX .pb file");
}

std::vector<StoredTensor> open_input_files(std::span<const std::string> paths, TableRequest request) {
  Files files = open_files(paths);
  if (files.tables.empty() && (!request.flags.columns.empty() || !request.flags.decimal.empty())) {
    refuse("--columns and --decimal are for a table, and --inputs names none");
  }
  std::set<std::string> given;
  for (const StoredTensor& tensor : files.tensors) given.insert(tensor.name);
  std::erase_if(request.inputs, [&](const IngotTensorInfo& input) { return given.contains(input.name); });
  if (files.tables.size() > 1) request.needs_every_input = false;
  for (auto& [path, table] : files.tables) {
    try {
      std::ranges::move(table_inputs(std::move(table), request), std::back_inserter(files.tensors));
    } catch (const Error& error) {
      throw error.within("cannot read " + path);
    }
  }
  return std::move(files.tensors);
}

bool is_named_as_tensors(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == ".npz" || extension == ".npy" || path.ends_with(".pb") || separator_for(path);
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
  if (separator_for(path)) return outputs.claim(path, {"a table", is_csv});
  return outputs.claim(
      path, path.ends_with(".npy") ? FileKind{"an .npy file", is_npy} : FileKind{"an .npz file", is_npz});
}

void write_tensor_file(const Destination& destination, std::span<const NamedTensor> tensors,
                       const ColumnKeys& keys) {
  const std::string& path = destination.path();
  if (const std::optional<char> separator = separator_for(path)) {
    write_file(destination,
               with_context("cannot write " + path, [&] { return encode_csv(tensors, keys, *separator); }));
    return;
  }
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
