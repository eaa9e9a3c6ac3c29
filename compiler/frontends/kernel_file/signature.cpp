#include "compiler/frontends/kernel_file/signature.hpp"

#include <algorithm>
#include <set>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/loop/text/parse_expression.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

class SignatureParser {
 public:
  SignatureParser(Tokens& tokens, Builder& graph, const CustomNode* node)
      : tokens_(tokens), graph_(graph), node_(node), signature_{graph, tokens.take_name()} {
    declared_.is_trial = node == nullptr;
  }

  Signature parse() {
    tokens_.expect("{");
    do {
      tokens_.expect("\n");
    } while (declaration());
    const Token& name = signature_.name;
    if (signature_.outputs.empty()) name.fail("an operator needs an output");
    if (node_ == nullptr) return std::move(signature_);
    if (node_->inputs.size() > signature_.inputs.size()) {
      name.fail(fmt::format("the node has {}, but its operator takes {}",
                            counted(node_->inputs.size(), "input"), signature_.inputs.size()));
    }
    for (const auto& [key, value] : node_->attributes) {
      if (std::ranges::count(signature_.attributes, key, &std::pair<std::string, Attribute>::first) == 0)
        name.fail(fmt::format("the node has the attribute {}, which its operator does not declare",
                              in_quotes(key)));
    }
    return std::move(signature_);
  }

 private:
  bool declaration() {
    if (tokens_.peek(1).is("[")) return false;  // a tensor may bear the name of a keyword
    if (tokens_.accept("type")) {
      type(new_name());
    } else if (tokens_.accept("input")) {
      input(new_name());
    } else if (tokens_.accept("output")) {
      output(new_name());
    } else if (tokens_.accept("attribute")) {
      attribute(new_name());
    } else if (tokens_.accept("size")) {
      const Token& name = new_name();
      tokens_.expect("=");
      declared_.names[name.text] = formula(DType::index);
    } else if (tokens_.accept("require")) {
      require();
    } else {
      return false;
    }
    return true;
  }

  const Token& new_name() {
    const Token& name = tokens_.take_name();
    declared_.require_new(name);
    if (!taken_.insert(name.text).second) name.fail(in_quotes(name.text) + " is already declared");
    return name;
  }

  Expr formula(DType dtype) {
    const Token& start = tokens_.peek();
    const Expr value = parse_expression(tokens_, declared_, dtype);
    if (!is_size_formula(value)) start.fail("expected a formula of sizes");
    return value;
  }

  /// ": float32 | float16". The first input of this type decides.
  void type(const Token& name) {
    tokens_.expect(":");
    do {
      choices_[name.text].push_back(parse_element_type(tokens_, declared_));
    } while (tokens_.accept("|"));
  }

  DType input_type(Value given) {
    const Token& token = tokens_.peek();
    std::vector<DType> allowed;
    if (const auto open = choices_.extract(token.text)) {
      allowed = open.mapped();
      declared_.types[tokens_.take().text] = given.defined() ? given.dtype() : allowed[0];
    } else {
      allowed = {parse_element_type(tokens_, declared_)};
    }
    if (!given.defined()) return allowed[0];
    if (std::ranges::count(allowed, given.dtype()) == 0) {
      token.fail(fmt::format("the input is {} where {} is needed", name_of(given.dtype()),
                             join(allowed, " or ", [](DType dtype) { return name_of(dtype); })));
    }
    return given.dtype();
  }

  /// How many entries the brackets hold from here on. A list counts as its length, or not at all if it is
  /// new.
  [[nodiscard]] size_t axes_ahead() const {
    size_t axes = 0;
    int depth = 0;
    for (size_t ahead = 0; depth >= 0 && tokens_.peek(ahead).kind != Token::Kind::end; ++ahead) {
      const Token& token = tokens_.peek(ahead);
      if (depth == 0 && token.is(",")) {
        const auto list = declared_.lists.find(tokens_.peek(ahead + 1).text);
        axes += list != declared_.lists.end()            ? list->second.size()
                : tokens_.peek(ahead + 1).is_list_name() ? 0
                                                         : 1;
      }
      depth += token.is("(") ? 1 : token.is(")") || token.is("]") ? -1 : 0;
    }
    return axes;
  }

  /// A name that is new takes on the size that is given. All else must agree with it.
  Shape input_shape(Value given) {
    const Token& bracket = tokens_.peek();
    tokens_.expect("[");
    const auto refuse_rank = [&] {
      bracket.fail(fmt::format("the input has shape [{}], whose rank does not fit", to_text(given.shape())));
    };
    Shape shape;
    const auto next_size = [&](const std::string& name) {
      if (given.defined() && shape.size() >= given.shape().size()) refuse_rank();
      return shape.emplace_back(given.defined() ? given.shape()[shape.size()] : size_named(name));
    };
    const auto match = [&](const Token& token, Expr wanted) {
      if (!given.defined()) return shape.push_back(wanted);
      const Expr size = next_size("");
      shape.back() = token.blamed([&] {
        return graph_.require_equal(
            size, wanted, fmt::format("axis {} of the input and its declared size", shape.size() - 1));
      });
    };
    for (bool has_more = !tokens_.peek().is("]"); has_more; has_more = tokens_.accept(",")) {
      const Token& token = tokens_.peek();
      const bool is_alone = token.is_name() && (tokens_.peek(1).is(",") || tokens_.peek(1).is("]"));
      if (is_alone && declared_.lists.contains(token.text)) {
        for (const Expr size : declared_.lists.at(tokens_.take().text)) match(token, size);
      } else if (is_alone && token.is_list_name()) {
        constexpr size_t trial_rank = 2;
        const size_t end = given.defined()
                               ? given.shape().size() - std::min(given.shape().size(), axes_ahead())
                               : shape.size() + trial_rank;
        Exprs& list = declared_.lists[new_name().text];
        while (shape.size() < end) list.push_back(next_size(token.list_entry(list.size())));
      } else if (is_alone && !declared_.names.contains(token.text)) {
        const std::string& name = new_name().text;
        declared_.names[name] = next_size(name);
      } else {
        match(token, formula(DType::index));
      }
    }
    tokens_.expect("]");
    if (given.defined() && shape.size() != given.shape().size()) refuse_rank();
    return shape;
  }

  void input(const Token& name) {
    const size_t position = signature_.inputs.size();
    Value given = node_ != nullptr && position < node_->inputs.size() ? node_->inputs[position] : Value();
    if (node_ != nullptr && !given.defined()) name.fail("the node lacks this input");
    tokens_.expect(":");
    const bool is_handle = tokens_.accept("handle");
    const TensorType type =
        is_handle ? TensorType{DType::int64, {}} : TensorType{input_type(given), input_shape(given)};
    if (given.defined() && is_handle && given.type() != type) name.fail("the input is no handle");
    given = name.blamed(
        [&] { return given.defined() ? reshape(given, type.shape) : graph_.input(name.text, type); });
    signature_.inputs.push_back({name, given.type(), is_handle, given});
  }

  void output(const Token& name) {
    tokens_.expect(":");
    const bool is_handle = tokens_.accept("handle");
    signature_.outputs.push_back(
        {name, is_handle ? TensorType{DType::int64, {}} : parse_tensor_type(tokens_, signature_), is_handle});
  }

  void attribute(const Token& name) {
    const Attribute* given = node_ != nullptr && node_->attributes.contains(name.text)
                                 ? &node_->attributes.at(name.text)
                                 : nullptr;
    signature_.attributes.emplace_back(name.text, parse_attribute(tokens_, name, given, signature_));
  }

  void require() {
    const Token& start = tokens_.peek();
    const Expr condition = formula(DType::boolean);
    tokens_.expect(",");
    const Token& message = tokens_.take();
    if (message.kind != Token::Kind::string) message.fail_expecting("a message");
    if (node_ != nullptr) start.blamed([&] { graph_.require(condition, message.text); });
  }

  Tokens& tokens_;
  Builder& graph_;
  const CustomNode* node_;
  Signature signature_;
  Declarations& declared_ = signature_.declared;
  std::set<std::string> taken_;
  std::map<std::string, std::vector<DType>> choices_;  ///< for the types that no input has decided yet
};

}  // namespace

void Signature::require_plain_tensors() const {
  for (const auto* tensors : {&inputs, &outputs}) {
    const auto handle = std::ranges::find_if(*tensors, &Tensor::is_handle);
    if (handle != tensors->end()) handle->name.fail("only an external function can take or give a handle");
  }
}

TensorType parse_tensor_type(Tokens& tokens, const Signature& signature) {
  if (tokens.peek().is("index")) tokens.peek().fail("a tensor cannot hold indices; use int64");
  TensorType type{parse_element_type(tokens, signature.declared)};
  const Token& start = tokens.peek();
  for (const Expr size : parse_shape(tokens, signature.declared)) {
    if (!is_size_formula(size)) start.fail("a shape must be made of formulas of sizes");
    type.shape.push_back(start.blamed([&] { return signature.graph.dimension(size); }));
  }
  return type;
}

Signature parse_signature(Tokens& tokens, Builder& graph, const CustomNode* node) {
  return SignatureParser(tokens, graph, node).parse();
}

}  // namespace ingot
