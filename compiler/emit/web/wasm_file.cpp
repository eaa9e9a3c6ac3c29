// PREFIX.wasm is the linked module, with the weights as the end of its last data segment, and then a stamp.
#include <fmt/core.h>
#include <llvm/BinaryFormat/Wasm.h>
#include <llvm/Support/LEB128.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdint>
#include <filesystem>
#include <string>

#include "compiler/codegen/objects.hpp"
#include "compiler/codegen/wasm/link.hpp"
#include "compiler/emit/commit.hpp"
#include "compiler/emit/formats.hpp"
#include "compiler/emit/web/es_module.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using namespace std::string_view_literals;

/// A custom section of 22 bytes: the name "ingot", and a hash of both files in hexadecimal.
constexpr std::string_view stamp_header = "\0\x16\x05ingot"sv;
constexpr size_t stamp_bytes = 16;

bool is_stamped(std::string_view content) {
  const size_t tail = stamp_header.size() + stamp_bytes;
  return content.starts_with("\0asm"sv) && content.size() > tail &&
         content.substr(content.size() - tail).starts_with(stamp_header);
}

std::string leb128(uint64_t number) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  llvm::encodeULEB128(number, stream);
  return bytes;
}

uint64_t take_leb128(std::string_view& bytes) {
  unsigned length = 0;
  const uint64_t number = llvm::decodeULEB128(reinterpret_cast<const uint8_t*>(bytes.data()), &length);
  bytes.remove_prefix(length);
  return number;
}

struct AroundWeights {
  std::string before;
  std::string after;
};

AroundWeights with_room_for_weights(std::string_view linked, int64_t weight_bytes) {
  constexpr size_t header_bytes = 8;
  std::string_view rest = linked.substr(header_bytes);
  while (rest.at(0) != llvm::wasm::WASM_SEC_DATA) {
    rest.remove_prefix(1);
    const uint64_t section_bytes = take_leb128(rest);
    rest.remove_prefix(section_bytes);
  }
  rest.remove_prefix(1);
  const std::string_view before = linked.substr(0, linked.size() - rest.size());
  const uint64_t data_bytes = take_leb128(rest);
  const std::string_view after = rest.substr(data_bytes);
  rest.remove_suffix(after.size());
  const std::string placeholder = leb128(weights_placeholder.size()).append(weights_placeholder);
  invariant(rest.ends_with(placeholder), "the weights do not end the module's data");
  rest.remove_suffix(placeholder.size());
  const std::string data = std::string(rest) + leb128(weight_bytes);
  return {std::string(before) + leb128(data.size() + weight_bytes) + data, std::string(after)};
}

}  // namespace

std::vector<Destination> claim_web(OutputFiles& outputs, const std::string& prefix) {
  return {outputs.claim(prefix + ".wasm", {"a compiled model's WebAssembly", is_stamped}),
          outputs.claim(prefix + ".mjs", {"a compiled model's ES module", is_es_module})};
}

void emit_web(const Module& module, const Objects& objects, std::span<const Destination> files,
              const EmitOptions& options) {
  const AroundWeights code = with_room_for_weights(link_wasm(module, objects.files), module.weights.bytes());
  PendingFile wasm(files[0], !options.is_transient);
  PendingFile script(files[1], !options.is_transient);

  // Two models may have the same code, and differ in their names or their keys.
  const std::string description = es_module(module, "", "");
  XXH3_state_t hash{};
  XXH3_64bits_reset(&hash);
  XXH3_64bits_update(&hash, description.data(), description.size());

  const auto write = [&](std::span<const std::byte> bytes) {
    XXH3_64bits_update(&hash, bytes.data(), bytes.size());
    wasm.append(bytes);
  };
  write(std::as_bytes(std::span(code.before)));
  module.weights.write_in_blocks(write);

  const std::string stamp = fmt::format("{:0{}x}", XXH3_64bits_digest(&hash), stamp_bytes);
  wasm.append(code.after + std::string(stamp_header) + stamp);
  script.append(es_module(module, std::filesystem::path(files[0].path()).filename().string(), stamp));
  commit_both(wasm, script);
}

}  // namespace ingot
