#include "cli/tensors/npz.hpp"

#include <zip.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <new>

#include "cli/tensors/npy.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

constexpr std::string_view entry_suffix = ".npy";

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Entry = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

/// Borrows `content`.
Source memory_source(std::string_view content) {
  Source source(zip_source_buffer_create(content.data(), content.size(), 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const Source& source, int flags) {
  Archive archive(zip_open_from_source(source.get(), flags, nullptr), zip_discard);
  if (!archive) refuse("it is a truncated or damaged ZIP archive");
  zip_source_keep(source.get());  // the archive has taken over one reference
  return archive;
}

/// Until `content` has `most` bytes. It grows with the data that is really there, not with what is claimed.
template <class Stream, class Read>
bool read_up_to(uint64_t most, Stream* stream, Read read, std::string& content) {
  std::array<char, 1 << 16> chunk{};
  zip_int64_t count = 1;
  while (count > 0 && content.size() < most) {
    count = read(stream, chunk.data(), std::min(chunk.size(), most - content.size()));
    if (count > 0) content.append(chunk.data(), count);
  }
  return count >= 0;
}

std::vector<zip_stat_t> entries_of(zip_t* archive) {
  std::vector<zip_stat_t> entries(zip_get_num_entries(archive, 0));
  for (size_t index = 0; index < entries.size(); ++index) {
    if (zip_stat_index(archive, index, ZIP_FL_ENC_RAW, &entries[index]) != 0)
      throw Error(zip_strerror(archive));
  }
  return entries;
}

/// Deflate expands data about a thousand times at most. Other methods, and entries that share their data,
/// would let a small file fill any memory.
void require_bounded_size(zip_t* archive, size_t archive_bytes) {
  for (const zip_stat_t& entry : entries_of(archive)) {
    if (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE) {
      throw Error("it is compressed with another method than deflate", "save it with np.savez_compressed");
    }
    if (entry.comp_size > archive_bytes) refuse("it is damaged: its entries are larger than itself");
    archive_bytes -= entry.comp_size;
  }
}

struct OpenFile {
  explicit OpenFile(std::string bytes)
      : content(std::move(bytes)), archive(open_archive(memory_source(content), ZIP_RDONLY)) {}

  std::string content;
  Archive archive;
};

/// The first `most` bytes.
std::string unpack(zip_t* archive, zip_uint64_t index, uint64_t most) {
  const Entry entry(zip_fopen_index(archive, index, 0), zip_fclose);
  if (!entry) throw Error(zip_strerror(archive));
  std::string content;
  if (!read_up_to(most, entry.get(), zip_fread, content)) {
    refuse("it is damaged: {}", zip_file_strerror(entry.get()));
  }
  return content;
}

StoredTensor open_entry(const std::shared_ptr<OpenFile>& file, const zip_stat_t& entry,
                        const std::string& name) {
  const std::string context = "array " + in_quotes(name);
  const auto load = [file, index = entry.index, bytes = entry.size, context] {
    // Asking for one more reaches the end, where the CRC is checked.
    return with_context(context, [&] { return decode_npy(unpack(file->archive.get(), index, bytes + 1)); });
  };
  const auto head = [&](size_t bytes) { return unpack(file->archive.get(), entry.index, bytes); };
  const StoredTensor summary = with_context(
      context, [&] { return summarize_npy(head(npy_header_bytes(head(npy_preamble_bytes))), entry.size); });
  return {name, summary.dtype, summary.shape, load, summary.is_void};
}

/// The archive borrows `content` until it is closed.
void add_entry(zip_t* archive, const std::string& name, std::string_view content) {
  const Source source = memory_source(content);
  const zip_int64_t index =
      zip_file_add(archive, (name + std::string(entry_suffix)).c_str(), source.get(), ZIP_FL_ENC_UTF_8);
  if (index < 0) refuse("array {}: {}", in_quotes(name), zip_strerror(archive));
  zip_source_keep(source.get());
  zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  // A fixed date makes equal outputs equal files.
  constexpr zip_uint16_t first_of_january_1980 = 0x21;
  zip_file_set_dostime(archive, index, 0, first_of_january_1980, 0);
}

}  // namespace

std::vector<StoredTensor> open_npz(std::string content) {
  const auto file = std::make_shared<OpenFile>(std::move(content));
  zip_t* archive = file->archive.get();
  require_bounded_size(archive, file->content.size());
  std::vector<StoredTensor> tensors;
  for (const zip_stat_t& entry : entries_of(archive)) {
    std::string_view name = entry.name;
    if (name.ends_with('/')) continue;  // a folder
    if (name.ends_with(entry_suffix)) name.remove_suffix(entry_suffix.size());
    tensors.push_back(open_entry(file, entry, std::string(name)));
  }
  return tensors;
}

bool is_npz(std::string_view content) try {
  if (!content.starts_with(zip_magic)) return false;
  const Archive archive = open_archive(memory_source(content), ZIP_RDONLY);
  const auto is_array = [](std::string_view name) { return name.ends_with(entry_suffix); };
  return std::ranges::all_of(entries_of(archive.get()), is_array, &zip_stat_t::name);
} catch (const Error&) {
  return false;
}

std::string encode_npz(std::span<const NamedTensor> tensors) {
  // libzip writes nothing for an archive with no entries; that is an end record and 18 zero bytes.
  if (tensors.empty()) return std::string("PK\x05\x06").append(18, '\0');

  const Source destination = memory_source({});
  Archive archive = open_archive(destination, ZIP_TRUNCATE);
  std::deque<std::string> entries;
  for (const auto& [name, tensor] : tensors) {
    add_entry(archive.get(), name, entries.emplace_back(encode_npy(tensor)));
  }
  if (zip_close(archive.get()) != 0) throw Error(zip_strerror(archive.get()));
  [[maybe_unused]] const zip_t* closed = archive.release();
  entries.clear();

  std::string content;
  invariant(zip_source_open(destination.get()) == 0 &&
                read_up_to(UINT64_MAX, destination.get(), zip_source_read, content),
            "an archive in memory can be read back");
  zip_source_close(destination.get());
  return content;
}

}  // namespace ingot::cli
