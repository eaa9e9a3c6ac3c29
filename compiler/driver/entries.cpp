#include "compiler/driver/entries.hpp"

#include <algorithm>
#include <filesystem>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// What a file has for flags to name.
struct Names {
  explicit Names(const std::string& path) {
    const runtime::Interface interface = summarize_model(path).interface;
    for (const auto* declarations : {&interface.inputs, &interface.overridable}) {
      for (const runtime::Declaration& input : *declarations) {
        inputs.insert(input.name);
        for (const auto& dimension : input.shape.value_or(runtime::Declaration::Shape::value_type())) {
          if (const auto* name = std::get_if<std::string>(&dimension)) dimensions.insert(*name);
        }
      }
    }
  }

  std::set<std::string> inputs;
  std::set<std::string> dimensions;
};

class Dealer {
 public:
  explicit Dealer(std::vector<EntrySource>& entries) : entries_(entries) {
    for (EntrySource& entry : entries) {
      names_.emplace_back(entry.path);
      entry.options.import = {};
      entry.options.padding_mask.clear();
    }
  }

  /// Calls `give(options, name, names_entry)` for each entry that is meant. If none is, the first gets it,
  /// and refuses it.
  void deal(const std::string& name, std::set<std::string> Names::* known, const auto& give) {
    bool is_given = false;
    for (size_t i = 0; i < entries_.size(); ++i) {
      const std::string prefix = entries_[i].name + ":";
      const bool is_known = (names_[i].*known).contains(name);
      if (!is_known && !name.starts_with(prefix)) continue;
      give(entries_[i].options, is_known ? name : name.substr(prefix.size()), !is_known);
      is_given = true;
    }
    if (!is_given) give(entries_[0].options, name, false);
  }

 private:
  std::vector<EntrySource>& entries_;
  std::vector<Names> names_;
};

void deal_flags(std::vector<EntrySource>& entries, const CompileOptions& all) {
  const ImportOptions& import = all.import;
  if (import.dims.empty() && import.input_shapes.empty() && import.separate_dims.empty() &&
      import.overridable.empty() && all.padding_mask.empty()) {
    return;
  }
  Dealer dealer(entries);
  // What names its entry wins.
  const auto set = [](auto& values, const std::string& name, const auto& value, bool names_entry) {
    if (names_entry || !values.contains(name)) values[name] = value;
  };
  for (const auto& dim : import.dims) {
    dealer.deal(dim.first, &Names::dimensions, [&](CompileOptions& to, const std::string& name, bool wins) {
      set(to.import.dims, name, dim.second, wins);
    });
  }
  for (const auto& shape : import.input_shapes) {
    dealer.deal(shape.first, &Names::inputs, [&](CompileOptions& to, const std::string& name, bool wins) {
      set(to.import.input_shapes, name, shape.second, wins);
    });
  }
  for (const std::string& dim : import.separate_dims) {
    dealer.deal(dim, &Names::dimensions, [](CompileOptions& to, const std::string& name, bool) {
      to.import.separate_dims.insert(name);
    });
  }
  for (const std::string& input : import.overridable) {
    dealer.deal(input, &Names::inputs, [](CompileOptions& to, const std::string& name, bool) {
      to.import.overridable.insert(name);
    });
  }
  if (all.padding_mask.empty()) return;
  dealer.deal(all.padding_mask, &Names::inputs, [&](CompileOptions& to, const std::string& name, bool) {
    to.padding_mask = name;
    to.import.trusts_names = import.trusts_names;
  });
}

}  // namespace

std::vector<EntrySource> entry_sources(std::span<const std::string> paths, const CompileOptions& options) {
  if (paths.size() == 1) return {{paths[0], "main", options}};
  std::vector<EntrySource> entries;
  for (const std::string& path : paths) {
    const std::string name = std::filesystem::path(path).stem();
    if (const auto twin = std::ranges::find(entries, name, &EntrySource::name); twin != entries.end()) {
      throw Error(fmt::format("{} and {} would both be the entry {}", twin->path, path, in_quotes(name)),
                  "an entry is named after its file, so rename one, or link to it by another name");
    }
    entries.push_back({path, name, options});
  }
  deal_flags(entries, options);
  return entries;
}

}  // namespace ingot
