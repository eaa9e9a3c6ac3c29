// An operator is one function that reads a node and calls ops/, and one row in its family's table.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/frontends/onnx/graph/node.hpp"

namespace ingot {

class GeneralNode;
struct Datum;

/// How an operator treats float16 and bfloat16, which the primitives only store.
enum class Halves : uint8_t {
  widen,  ///< It sees float32 inputs, and its float32 outputs are narrowed again.
  keep,   ///< It sees them as they are: it only moves elements, or converts them itself.
};

/// How an operator that only moves or compares elements takes the coded types, as their codes.
struct CodeUse {
  std::array<size_t, 2> inputs{};  ///< the positions that hold elements rather than indices or sizes
  bool gives_them = true;
  bool takes_any_number = false;  ///< of such inputs
};
inline constexpr CodeUse moves_codes;

class Operator {
 public:
  /// The form of an operator that deals in more than tensors of numbers: see general_node.hpp.
  using General = std::vector<Datum> (*)(GeneralNode&);

  /// `name` is "Conv", or "com.microsoft.FastGelu" outside the default domain. A function may give more
  /// outputs than the node has: those that nothing uses cost nothing.
  constexpr Operator(std::string_view name, Value (*import)(OnnxNode&), Halves halves = Halves::widen,
                     std::optional<CodeUse> codes = {})
      : name_(name), one_(import), halves_(halves), codes_(codes) {}
  constexpr Operator(std::string_view name, Values (*import)(OnnxNode&), Halves halves = Halves::widen,
                     std::optional<CodeUse> codes = {})
      : name_(name), many_(import), halves_(halves), codes_(codes) {}
  constexpr Operator(std::string_view name, General import)
      : name_(name), general_(import), halves_(Halves::keep) {}

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] Halves halves() const { return halves_; }
  [[nodiscard]] std::optional<CodeUse> codes() const { return codes_; }
  /// Null for an ordinary operator, which has `import` instead.
  [[nodiscard]] General general() const { return general_; }
  Values import(OnnxNode& node) const { return one_ != nullptr ? Values{one_(node)} : many_(node); }

 private:
  std::string_view name_;
  Value (*one_)(OnnxNode&) = nullptr;
  Values (*many_)(OnnxNode&) = nullptr;
  General general_ = nullptr;
  Halves halves_;
  std::optional<CodeUse> codes_;
};

struct OperatorFamily {
  std::string_view title;
  std::span<const Operator> operators;
};

const std::vector<OperatorFamily>& operator_families();

/// Null if there is none of that name.
const Operator* find_operator(std::string_view name);

}  // namespace ingot
