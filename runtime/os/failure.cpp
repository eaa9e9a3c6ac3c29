#include "runtime/os/failure.hpp"

namespace ingot::runtime {

void Piece::append_to(std::string& message) const {
  if (text_ != nullptr) {
    message.append(text_, number_);
  } else {
    message += is_signed_ ? std::to_string(static_cast<int64_t>(number_)) : std::to_string(number_);
  }
}

std::string concat_pieces(std::initializer_list<Piece> pieces) {
  std::string text;
  for (const Piece& piece : pieces) piece.append_to(text);
  return text;
}

void fail_with(IngotStatus status, std::initializer_list<Piece> pieces) {
  throw Failure(status, concat_pieces(pieces));
}

}  // namespace ingot::runtime
