#include "compiler/ir/loop/text/declarations.hpp"

#include "compiler/support/text.hpp"

namespace ingot {

std::optional<DType> Declarations::type_named(std::string_view name) const {
  const auto own = types.find(std::string(name));
  const auto dtype = own != types.end() ? own->second : dtype_named(name);
  return dtype && is_coded(*dtype) ? std::nullopt : dtype;
}

void Declarations::require_new(const Token& name) const {
  const std::string_view stem =
      std::string_view(name.text).substr(0, name.text.size() - (name.is_list_name() ? 3 : 0));
  if (name.kind != Token::Kind::word || stem.empty() || stem.find_first_of(".$") != std::string_view::npos) {
    name.fail("a name must be made of letters, digits and underscores");
  }
  if (names.contains(name.text) || lists.contains(name.text) || arrays.contains(name.text)) {
    name.fail(in_quotes(name.text) + " is already declared");
  }
}

void Declarations::add_buffer(const std::string& name, DType dtype, const Shape& shape) {
  arrays[name] = [dtype, shape](const Subscript& at) {
    if (at.indices.size() != 1 && at.indices.size() != shape.size()) {
      at.name.fail(fmt::format("{} has rank {}: give it an index for each axis, or one offset",
                               in_quotes(at.name.text), shape.size()));
    }
    return at.name.blamed([&] {
      return load(at.name.text, dtype, at.indices.size() == 1 ? at.indices[0] : flatten(at.indices, shape),
                  at.mask);
    });
  };
}

}  // namespace ingot
