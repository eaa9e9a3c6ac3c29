#include "compiler/emit/packed_text.hpp"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/Support/Base64.h>
#include <llvm/Support/Compression.h>

#include <vector>

#include "compiler/support/error.hpp"

namespace ingot {

namespace zstd = llvm::compression::zstd;

std::string packed_text(std::span<const std::byte> bytes) {
  llvm::SmallVector<uint8_t, 0> frame;
  zstd::compress({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}, frame,
                 zstd::BestSpeedCompression);
  return llvm::encodeBase64(frame);
}

void unpack_text(std::string_view text, std::span<std::byte> bytes) {
  std::vector<char> frame;
  size_t size = bytes.size();
  if (llvm::errorToBool(llvm::decodeBase64(text, frame)) ||
      llvm::errorToBool(zstd::decompress({reinterpret_cast<const uint8_t*>(frame.data()), frame.size()},
                                         reinterpret_cast<uint8_t*>(bytes.data()), size)) ||
      size != bytes.size()) {
    refuse("an array is damaged");
  }
}

}  // namespace ingot
