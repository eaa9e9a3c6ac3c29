#include "cli/tensors/values.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "cli/tensors/tensor_file.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

constexpr std::string_view empty_mark = "empty";
constexpr std::string_view none_mark = "none";
constexpr std::array<std::string_view, 2> map_parts{"keys", "values"};

bool is_container(const IngotTensorInfo& port) {
  return port.is_sequence != 0 || port.is_optional != 0 || port.is_map != 0;
}

/// By what follows the port's name and the slash.
using Parts = std::map<std::string, StoredTensor, std::less<>>;

/// The sequence, map or optional that a tensor of this name is a part of. An unnamed one is the only port.
std::optional<size_t> owner_of(std::string_view name, std::span<const IngotTensorInfo> ports) {
  const size_t slash = name.rfind('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto named = [&](std::string_view wanted) {
    return std::ranges::find(ports, wanted, &IngotTensorInfo::name);
  };
  const bool is_for_the_only = slash == 0 && std::ranges::count(ports, 0, &IngotTensorInfo::has_default) == 1;
  const auto owner = is_for_the_only ? ports.begin() : named(name.substr(0, slash));
  if (owner == ports.end() || !is_container(*owner) || named(name) != ports.end()) return std::nullopt;
  return owner - ports.begin();
}

[[noreturn]] void refuse_as_map(const std::string& message, std::string_view name) {
  throw Error(message, fmt::format("give it as two vectors, named {0}/keys and {0}/values", name));
}

StoredValue assembled_map(const Parts& parts, std::string_view name) {
  StoredValue value{ValueKind::map};
  for (const auto& [part, tensor] : parts) value.tensors.push_back(tensor);
  if (!std::ranges::equal(parts, map_parts, {}, &Parts::value_type::first)) {
    const auto full_name = [&](const auto& part) {
      return in_quotes(fmt::format("{}/{}", name, part.first));
    };
    refuse_as_map("expected a map, given " + join(parts, ", ", full_name), name);
  }
  return value;
}

StoredValue assembled(Parts parts, const IngotTensorInfo& port) {
  if (port.is_map != 0) return assembled_map(parts, port.name);
  const auto is_marked = [&](std::string_view mark) { return parts.size() == 1 && parts.contains(mark); };
  if (is_marked(none_mark) && port.is_optional == 0) refuse("it is given no value, but is not optional");
  if (is_marked(none_mark)) return {ValueKind::none};
  if (is_marked(empty_mark)) return {port.is_sequence != 0 ? ValueKind::sequence : ValueKind::none};

  StoredValue value{port.is_sequence != 0 ? ValueKind::sequence : ValueKind::tensor};
  for (size_t position = 0; position < parts.size(); ++position) {
    const auto part = parts.find(std::to_string(position));
    if (part == parts.end()) {
      refuse("it is given {}, but none is named {}", counted(parts.size(), "array"),
             in_quotes(fmt::format("{}/{}", port.name, position)));
    }
    value.tensors.push_back(std::move(part->second));
  }
  if (port.is_sequence == 0 && value.tensors.size() > 1) refuse("expected a tensor, given a sequence");
  return value;
}

std::string length_text(ValueKind kind, size_t count) {
  return kind == ValueKind::none ? "no value" : counted(count, "tensor");
}

}  // namespace

std::vector<NamedTensor> spelled(std::span<const NamedValue> values) {
  std::vector<NamedTensor> all;
  for (const auto& [name, kind, tensors] : values) {
    for (size_t position = 0; position < tensors.size(); ++position) {
      const std::string part =
          kind == ValueKind::map ? std::string(map_parts[position]) : std::to_string(position);
      all.push_back({kind == ValueKind::tensor ? name : fmt::format("{}/{}", name, part), tensors[position]});
    }
    if (!tensors.empty()) continue;
    all.push_back({fmt::format("{}/{}", name, kind == ValueKind::none ? none_mark : empty_mark),
                   Tensor(DType::float32, {0})});
  }
  return all;
}

std::vector<std::optional<StoredValue>> match_values(std::span<const StoredTensor> tensors,
                                                     std::span<const IngotTensorInfo> ports,
                                                     std::string_view role) {
  std::vector<Parts> parts(ports.size());
  std::vector<StoredTensor> wholes;
  std::set<std::string_view> given_names;
  for (const StoredTensor& tensor : tensors) {
    given_names.insert(tensor.name);
    const std::optional<size_t> owner = owner_of(tensor.name, ports);
    if (!owner) {
      wholes.push_back(tensor);
    } else if (!parts[*owner].emplace(tensor.name.substr(tensor.name.rfind('/') + 1), tensor).second) {
      refuse("{} {} is given twice", role, in_quotes(ports[*owner].name));
    }
  }

  // An input with a default is no rival for an unnamed array.
  std::vector<std::string> names;
  std::vector<size_t> positions;
  for (size_t position = 0; position < ports.size(); ++position) {
    if (ports[position].has_default != 0 && !given_names.contains(ports[position].name)) continue;
    names.emplace_back(ports[position].name);
    positions.push_back(position);
  }
  const std::vector<const StoredTensor*> matched = match_by_name(wholes, names, role);

  std::vector<std::optional<StoredValue>> values(ports.size());
  for (size_t i = 0; i < matched.size(); ++i) {
    const size_t position = positions[i];
    const std::string title = fmt::format("{} {}", role, in_quotes(names[i]));
    if (!parts[position].empty()) {
      if (matched[i] != nullptr) refuse("{} is given twice", title);
      values[position] =
          with_context(title, [&] { return assembled(std::move(parts[position]), ports[position]); });
    } else if (matched[i] != nullptr && ports[position].is_sequence != 0) {
      throw Error(
          title + ": expected a sequence, given a tensor",
          fmt::format("name its arrays {0}/0, {0}/1 and so on, or any one array {0}/{1} if it has none",
                      names[i], empty_mark));
    } else if (matched[i] != nullptr && ports[position].is_map != 0) {
      refuse_as_map(title + ": expected a map, given a tensor", names[i]);
    } else if (matched[i] != nullptr) {
      values[position] = {ValueKind::tensor, {*matched[i]}};
    }
  }
  return values;
}

Comparison compare_lengths(const NamedValue& actual, ValueKind expected_kind, size_t expected_count) {
  if (actual.kind == expected_kind && actual.tensors.size() == expected_count) return {};
  return {.difference = fmt::format("it has {}, expected {}", length_text(actual.kind, actual.tensors.size()),
                                    length_text(expected_kind, expected_count))};
}

std::optional<LengthMismatch> first_length_mismatch(std::span<const NamedValue> actual,
                                                    std::span<const NamedValue> expected) {
  for (size_t i = 0; i < actual.size(); ++i) {
    const Comparison lengths = compare_lengths(actual[i], expected[i].kind, expected[i].tensors.size());
    if (!lengths.matches()) return LengthMismatch{actual[i].name, lengths};
  }
  return std::nullopt;
}

}  // namespace ingot::cli
