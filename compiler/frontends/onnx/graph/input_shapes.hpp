// The shapes of a model's inputs, from its file and the user's flags.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "compiler/frontends/onnx/graph/size_hints.hpp"
#include "compiler/frontends/onnx/import_options.hpp"

namespace ingot {

/// A free size that only this part of an input has.
Expr own_size(const std::string& input, std::string_view part);
inline Expr own_size(const std::string& input, size_t axis) { return own_size(input, std::to_string(axis)); }

/// Refuses flags that name nothing in the model.
void check_input_flags(const onnx::GraphProto& proto, const ImportOptions& options);

class InputShapes {
 public:
  /// Refuses flags that contradict the model.
  InputShapes(const onnx::GraphProto& proto, const ImportOptions& options);

  /// Of an input's tensor, or of each tensor in its sequence. Refuses one whose rank is not known.
  [[nodiscard]] Shape shape_of(const onnx::ValueInfoProto& input) const;

  /// Whether it is a tensor, or an optional one, and neither the file nor a flag gives its rank.
  [[nodiscard]] bool lacks_rank(const onnx::ValueInfoProto& input) const;
  void set_rank(const std::string& input, size_t rank);

  [[nodiscard]] const NamedAxes& named_axes() const { return named_axes_; }
  [[nodiscard]] InputShapes assuming(const SizeHints& hints) const;

 private:
  /// Only the names of a plain tensor with no default are hints.
  void add(const onnx::ValueInfoProto& input, bool gives_hints, const std::vector<int64_t>* given,
           const std::map<std::string, int64_t>& fixed);

  std::map<std::string, Shape> shapes_;
  NamedAxes named_axes_;
  std::set<std::string> names_;  ///< of those axes
};

}  // namespace ingot
