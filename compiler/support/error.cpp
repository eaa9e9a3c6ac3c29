#include "compiler/support/error.hpp"

namespace ingot {

void bug(std::string_view what, std::source_location where) {
  const std::string_view path = where.file_name();
  throw Bug(std::string(what), fmt::format("{}:{}", path.substr(path.rfind('/') + 1), where.line()));
}

}  // namespace ingot
