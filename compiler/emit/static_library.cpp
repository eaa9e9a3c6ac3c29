// An archive of a standalone model's code and then its weights, and a C header.
#include <fmt/core.h>
#include <llvm/Object/Archive.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/TargetParser/Triple.h>

#include <charconv>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compiler/codegen/objects.hpp"
#include "compiler/emit/c_header.hpp"
#include "compiler/emit/commit.hpp"
#include "compiler/emit/formats.hpp"
#include "compiler/emit/weights_object.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using llvm::cantFail;
using llvm::object::Archive;

/// They hold the model's name, so that the members of several archives can be merged into one.
std::string member_name(std::string_view model, std::string_view part) {
  return fmt::format("ingot.{}.{}.o", model, part);
}

/// Whether it has the members of one model and no others, though it may have been cut short since.
bool is_model_archive(std::string_view content) {
  const auto archive = llvm::expectedToOptional(Archive::create({content, ""}));
  if (!archive) return false;
  std::vector<llvm::StringRef> names;
  llvm::Error error = llvm::Error::success();
  for (const Archive::Child& member : (*archive)->children(error))
    names.push_back(llvm::expectedToOptional(member.getName()).value_or(""));
  llvm::consumeError(std::move(error));
  if (names.empty()) return false;
  const llvm::StringRef model = names.front().split('.').second.split('.').first;
  if (names.back() == member_name(model, "weights")) names.pop_back();
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] != member_name(model, std::to_string(i))) return false;
  }
  return true;
}

Archive::Kind archive_kind(const llvm::Triple& triple) {
  if (triple.isOSDarwin()) return Archive::K_DARWIN;
  return triple.isWindowsMSVCEnvironment() ? Archive::K_COFF : Archive::K_GNU;
}

/// With a table of symbols, and without dates or owners.
std::string archive_of(const Module& module, const Objects& objects, const std::string& placeholder) {
  std::vector<std::string> names;
  for (size_t i = 0; i < objects.files.size(); ++i)
    names.push_back(member_name(module.standalone->name, std::to_string(i)));
  names.push_back(member_name(module.standalone->name, "weights"));
  std::vector<llvm::NewArchiveMember> members;
  for (size_t i = 0; i < names.size(); ++i)
    members.emplace_back(
        llvm::MemoryBufferRef(i < objects.files.size() ? objects.files[i] : placeholder, names[i]));
  const Archive::Kind kind = archive_kind(llvm::Triple(module.targets.front().triple));
  return cantFail(
             llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab, kind, true, false))
      ->getBuffer()
      .str();
}

/// Gives the offset of its content. The table of symbols stays right, since no member moves.
size_t grow_last_member(std::string& archive, int64_t growth) {
  const auto reader = cantFail(Archive::create({archive, ""}));
  size_t header = 0;
  size_t content = 0;
  llvm::Error error = llvm::Error::success();
  for (const Archive::Child& member : reader->children(error)) {
    header = member.getChildOffset();
    content = member.getDataOffset();
  }
  cantFail(std::move(error));
  const std::span digits = reinterpret_cast<llvm::object::UnixArMemHdrType&>(archive[header]).Size;
  const int64_t size = std::stoll(std::string(digits.begin(), digits.end())) + growth;
  invariant(std::to_chars(digits.data(), digits.data() + digits.size(), size).ec == std::errc(),
            "an archive's member is too large");
  return content;
}

/// Linux maps a program's file in huge pages only where its offsets and addresses agree in them.
int64_t weights_alignment(const Target& target, int64_t bytes) {
  constexpr int64_t huge_page = 2 << 20;
  const bool pays = target.system == System::linux_ && !target.prefers_size && bytes >= 2 * huge_page;
  return pays ? huge_page : placeholder_bytes;
}

void write_archive(PendingFile& file, const Module& module, const Objects& objects) {
  const std::string placeholder = weights_object(module);
  std::string archive = archive_of(module, objects, placeholder);
  const int64_t bytes = module.weights.bytes();
  if (bytes == 0) return file.append(archive);

  const size_t start = grow_last_member(archive, bytes - placeholder_bytes);
  const auto [before, after] =
      with_room_for(placeholder, bytes, weights_alignment(module.targets.front(), bytes));
  file.append(std::string_view(archive).substr(0, start));
  file.append(before);
  module.weights.write_in_blocks([&](std::span<const std::byte> block) { file.append(block); });
  file.append(after + archive.substr(start + placeholder.size()));
}

}  // namespace

std::vector<Destination> claim_static(OutputFiles& outputs, const std::string& prefix) {
  return {outputs.claim(prefix + ".a", {"a compiled model's archive", is_model_archive}),
          outputs.claim(prefix + ".h", {"a compiled model's header", is_c_header})};
}

void emit_static(const Module& module, const Objects& objects, std::span<const Destination> files,
                 const EmitOptions& options) {
  PendingFile archive(files[0], !options.is_transient);
  PendingFile header(files[1], !options.is_transient);
  write_archive(archive, module, objects);
  header.append(c_header(module));
  commit_both(archive, header);
}

}  // namespace ingot
