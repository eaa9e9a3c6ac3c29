// A model's metadata, as the C ABI lends it out.
#pragma once

#include <ingot/ingot.h>

#include <ingot/interface.hpp>
#include <string>
#include <vector>

namespace ingot::runtime {

class MetadataView {
 public:
  /// `metadata` must outlive the view.
  explicit MetadataView(const Metadata& metadata) {
    const auto text = [](const std::string& bytes) { return IngotText{bytes.c_str(), bytes.size()}; };
    for (const auto& [key, value] : metadata.properties) properties_.push_back({text(key), text(value)});
    view_ = {.producer_name = text(metadata.producer_name),
             .producer_version = text(metadata.producer_version),
             .domain = text(metadata.domain),
             .description = text(metadata.description),
             .graph_name = text(metadata.graph_name),
             .graph_description = text(metadata.graph_description),
             .model_version = metadata.model_version,
             .properties = properties_.data(),
             .property_count = properties_.size()};
  }
  MetadataView(const MetadataView&) = delete;
  MetadataView& operator=(const MetadataView&) = delete;

  [[nodiscard]] const IngotMetadata& get() const { return view_; }

 private:
  std::vector<IngotProperty> properties_;
  IngotMetadata view_{};
};

}  // namespace ingot::runtime
