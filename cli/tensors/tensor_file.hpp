// Tensors in files, and whom they are meant for.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/tensors/stored_tensor.hpp"
#include "cli/tensors/table/table_inputs.hpp"
#include "cli/tensors/table/table_outputs.hpp"
#include "compiler/frontends/onnx/model_file.hpp"
#include "compiler/support/output_files.hpp"

namespace ingot::cli {

/// Opens .npz and .npy files, told by their content, and ONNX .pb files. A sequence or an optional comes
/// as the tensors that values.hpp spells it with.
std::vector<StoredTensor> open_tensor_files(std::span<const std::string> paths);

/// The same, and tables too: files named .csv, .tsv or .txt, and text whose name has no extension, as a
/// pipe's has none. They are asked for those of the `request`'s inputs that no array gives.
std::vector<StoredTensor> open_input_files(std::span<const std::string> paths, TableRequest request);

/// Whether its extension is that of one of those formats, .txt apart.
bool is_named_as_tensors(const std::string& path);

/// The files, and the external data of each .pb file.
std::vector<std::string> with_external_data(std::span<const std::string> paths);

/// It is .npy, .csv or .tsv if `path` ends so, and .npz otherwise.
Destination claim_tensor_file(OutputFiles& outputs, const std::string& path);

/// A failure leaves an earlier file as it was.
void write_tensor_file(const Destination& destination, std::span<const NamedTensor> tensors,
                       const ColumnKeys& keys = {});

/// For each of `names`, the tensor meant for it, or null. One unnamed tensor goes to the only name. Refuses a
/// tensor that is meant for none. `role` is "input" or "output".
std::vector<const StoredTensor*> match_by_name(std::span<const StoredTensor> tensors,
                                               std::span<const std::string> names, std::string_view role);

}  // namespace ingot::cli
