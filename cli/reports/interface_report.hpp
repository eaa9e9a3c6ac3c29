// What `inspect` says of a model's inputs, outputs and metadata, be it an ONNX file or a pair.
#pragma once

#include <ingot/interface.hpp>
#include <ingot/plan.hpp>
#include <set>
#include <string_view>
#include <vector>

#include "cli/output/json.hpp"

namespace ingot::cli {

/// JSON's strings are Unicode, so any other bytes go as a list of numbers, as they do in a graph.
Json bytes_json(const std::string& bytes);

class InterfaceReport {
 public:
  /// With the shapes that the file declares.
  explicit InterfaceReport(runtime::Interface interface);
  /// With the shapes that the pair was compiled for.
  explicit InterfaceReport(const runtime::Plan& plan);
  InterfaceReport(const InterfaceReport&) = delete;
  InterfaceReport& operator=(const InterfaceReport&) = delete;

  void add_to(Json::Fields& report) const;
  void print_ports() const;
  /// Long texts are cut short.
  void print_metadata() const;

 private:
  [[nodiscard]] Json ports_json(const std::vector<runtime::Declaration>& ports) const;
  void print_ports(std::string_view heading, const std::vector<runtime::Declaration>& ports) const;

  runtime::Interface interface_;
  std::set<const runtime::Declaration*> of_varying_rank_;
};

}  // namespace ingot::cli
