#include "compiler/ir/graph/parse.hpp"

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/fields.hpp"
#include "compiler/ir/graph/print.hpp"
#include "compiler/ir/loop/text/parse.hpp"
#include "compiler/ir/loop/text/parse_expression.hpp"
#include "compiler/support/number_text.hpp"

namespace ingot {
namespace {

template <size_t Kind = 0>
Primitive primitive_named(const Token& word) {
  if constexpr (Kind == std::variant_size_v<Primitive>) {
    word.fail_expecting("a kind of node");
  } else {
    const Node node{Primitive(std::in_place_index<Kind>)};
    return word.is(kind_name(node)) ? node.primitive : primitive_named<Kind + 1>(word);
  }
}

class Parser {
 public:
  Parser(std::string_view text, const OmittedParts& omitted)
      : tokens_(std::make_shared<Source>(Source{.text = std::string(text)})), omitted_(omitted) {}

  Graph parse() {
    while (tokens_.peek().kind != Token::Kind::end) {
      if (tokens_.peek().is("size") || tokens_.peek().is("signed")) {
        const std::string& name = parse_size(tokens_, sizes_)->name;
        if (name.starts_with("size."))
          graph_.size_variables =
              std::max(graph_.size_variables, number_in<int64_t>(name.substr(5)).value_or(0) + 1);
      } else if (tokens_.accept("input")) {
        graph_.inputs.push_back(port(declaration()));
      } else if (tokens_.accept("output")) {
        graph_.outputs.push_back(port(reference()));
      } else if (tokens_.accept("constant")) {
        constant();
      } else if (tokens_.accept("cache")) {
        cache();
      } else {
        node();
      }
      tokens_.expect("\n");
    }
    return std::move(graph_);
  }

 private:
  ValueId reference() {
    tokens_.expect("%");
    const Token& token = tokens_.take();
    const auto id = number_in<uint32_t>(token.text);
    if (!id) token.fail_expecting("the number of a value");
    while (graph_.values.size() <= *id) graph_.add_value({});
    return *id;
  }

  ValueId declaration() {
    const ValueId id = reference();
    tokens_.expect(":");
    ValueInfo value{{parse_element_type(tokens_, sizes_)}};
    read(value.type.shape);
    for (size_t axis = 0; axis < value.type.shape.size(); ++axis) value.layout.push_back(axis);
    if (tokens_.accept("laid")) {
      tokens_.expect("out");
      read(value.layout);
    }
    if (tokens_.accept("in")) {
      value.embedding = Embedding{reference()};
      tokens_.expect("at");
      read(value.embedding->start);
    }
    graph_[id] = std::move(value);
    return id;
  }

  Port port(ValueId value) {
    Port port{.value = value};
    read(port.name);
    if (tokens_.accept("as")) port.coding = dtype_named(tokens_.take_name().text);
    if (tokens_.accept("rank")) read(port.rank);
    return port;
  }

  void constant() {
    const Token& start = tokens_.peek();
    ValueInfo& value = graph_[declaration()];
    const auto sizes = static_sizes(value.type.shape);
    if (!sizes) start.fail("a constant cannot have a free size");
    Tensor& tensor = value.constant.emplace(value.type.dtype, *sizes);
    if (!tokens_.accept("=")) return omitted_.fill(tensor);
    Exprs numbers;
    list("[", "]", [&] { numbers.push_back(parse_number(tokens_, tensor.dtype())); });
    if (std::ssize(numbers) != tensor.size()) start.fail("the elements do not fill the constant");
    for (int64_t i = 0; i < tensor.size(); ++i) write_scalar(tensor, i, numbers[i]->payload);
  }

  void cache() {
    Cache& cache = graph_.caches.emplace_back();
    field("input", cache.input);
    field("output", cache.output);
    field("axis", cache.axis);
    field("length", cache.length);
    field("spare", cache.spare);
    field("evicts", cache.evicts);
  }

  void node() {
    Node& node = graph_.nodes.emplace_back();
    if (tokens_.peek().is("%")) {
      do node.outputs.push_back(declaration());
      while (tokens_.accept(","));
      tokens_.expect("=");
    }
    node.primitive = primitive_named(tokens_.take());
    list("(", ")", [&] { node.inputs.push_back(reference()); });
    for_each_field(node.primitive, [&](std::string_view name, auto& value) { field(name, value); });

    Declarations declared = sizes_;
    for (int64_t slot = 0; slot < std::ssize(node.inputs); ++slot) {
      declared.arrays[std::to_string(slot)] = [&, slot](const Subscript& at) {
        return element(slot, graph_[node.inputs[slot]].type.dtype, at.indices);
      };
    }
    if (node.is<primitive::External>()) {
      node.primitive = primitive::External{omitted_.function(tokens_.take_name().text)};
    } else if (node.is<primitive::Routine>()) {
      tokens_.expect("\n");
      node.primitive = primitive::Routine{std::make_shared<Kernel>(parse_kernel(tokens_, declared))};
    } else if (!node.outputs.empty() && tokens_.accept("{")) {
      definition(node, std::move(declared));
      tokens_.expect("}");
    }
  }

  void definition(Node& node, Declarations declared) {
    const TensorType& type = graph_[node.output()].type;
    for (const Expr axis : axis_counters(type.shape)) {
      if (axis.is(Op::counter)) declared.names[axis->name] = axis;
    }
    node.definition = parse_expression(tokens_, declared, type.dtype);
    if (!node.is<primitive::Map>()) return;
    const auto without_indices = [](Expr read) { return element(read->payload.integer, read.dtype(), {}); };
    node.primitive = primitive::Map{replacing(Op::element, without_indices)(node.definition)};
  }

  void list(std::string_view open, std::string_view close, const std::function<void()>& read_item) {
    tokens_.expect(open);
    for (bool is_first = true; !tokens_.accept(close); is_first = false) {
      if (!is_first) tokens_.expect(",");
      read_item();
    }
  }

  /// One that is left out keeps its default.
  void field(std::string_view name, auto& value) {
    if (!tokens_.accept(name)) return;
    tokens_.expect("=");
    read(value);
  }

  void read(Expr& expr) {
    tokens_.expect("(");
    expr = parse_expression(tokens_, sizes_);
    tokens_.expect(")");
  }
  void read(Exprs& exprs) { exprs = parse_list(tokens_, sizes_); }
  void read(Window& window) {
    list("[", "]", [&] {
      const Token& start = tokens_.peek();
      const Exprs x = parse_list(tokens_, sizes_);
      if (x.size() != 5 || !x[1].as_integer() || !x[2].as_integer())
        start.fail("expected [size, stride, dilation, padding, positions]");
      window.push_back({x[0], *x[1].as_integer(), *x[2].as_integer(), x[3], x[4]});
    });
  }
  template <std::integral Number>
  void read(Number& number) {
    number = static_cast<Number>(parse_number(tokens_, DType::int64)->payload.integer);
  }
  void read(std::optional<int64_t>& number) { read(number.emplace()); }
  void read(std::vector<int64_t>& numbers) {
    numbers.clear();
    list("[", "]", [&] { read(numbers.emplace_back()); });
  }
  void read(std::string& words) {
    if (tokens_.peek().kind != Token::Kind::string) tokens_.peek().fail_expecting("a string");
    words = tokens_.take().text;
  }
  void read(Op& op) {
    const auto named = op_named(tokens_.peek().text);
    if (!named) tokens_.peek().fail_expecting("an operation");
    tokens_.take();
    op = *named;
  }

  Tokens tokens_;
  const OmittedParts& omitted_;
  Declarations sizes_{.is_in_graph = true};
  Graph graph_;
};

}  // namespace

Graph parse_graph(std::string_view text, const OmittedParts& omitted) {
  return Parser(text, omitted).parse();
}

}  // namespace ingot
