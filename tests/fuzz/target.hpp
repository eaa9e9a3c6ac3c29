// What the targets for libFuzzer share.
#pragma once

#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <random>
#include <string>
#include <string_view>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace ingot::fuzz {

inline std::string_view text_of(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Puts `text` in the place of the input, if it fits. Gives the input's size.
inline size_t replace_input(uint8_t* data, size_t size, size_t most, std::string_view text) {
  return text.size() <= most ? text.copy(reinterpret_cast<char*>(data), most) : size;
}

/// By libFuzzer's own mutations, which use the dictionary and what the code has compared.
inline std::string with_bytes_mutated(std::string text) {
  const size_t size = text.size();
  text.resize(size + 32);
  text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
  return text;
}

/// Whether the external data of an ONNX file could be anywhere but in the file's own folder.
inline bool may_name_another_folder(std::string_view content) {
  return content.find("location") != std::string_view::npos && content.find('/') != std::string_view::npos;
}

/// This process's file in the working folder, for readers that take a path.
class InputFile {
 public:
  explicit InputFile(std::string_view extension)
      : path_("input-" + std::to_string(getpid()) + std::string(extension)),
        file_(std::fopen(path_.c_str(), "w")) {}
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() {
    std::fclose(file_);
    std::remove(path_.c_str());
  }

  [[nodiscard]] const std::string& holding(std::string_view content) const {
    const auto size = std::ssize(content);
    if (pwrite(fileno(file_), content.data(), size, 0) != size || ftruncate(fileno(file_), size) != 0) {
      std::abort();
    }
    return path_;
  }

 private:
  std::string path_;
  std::FILE* file_;
};

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  size_t below(size_t limit) { return random_() % limit; }
  bool one_in(size_t odds) { return below(odds) == 0; }
  auto pick(const auto& items) { return items[below(items.size())]; }

  /// Mostly small, and otherwise next to a power of two.
  int64_t integer() {
    if (!one_in(3)) return static_cast<int64_t>(below(12)) - 3;
    const uint64_t power = uint64_t{1} << pick(std::array{4, 8, 16, 20, 24, 31, 32, 40, 55, 62, 63, 63});
    return static_cast<int64_t>((one_in(4) ? -power : power) + below(3) - 1);
  }

  float real() {
    using Limits = std::numeric_limits<float>;
    const float odd = pick(std::array{0.5F, 1e-9F, Limits::denorm_min(), Limits::max(), Limits::infinity(),
                                      -Limits::infinity(), Limits::quiet_NaN()});
    return one_in(2) ? odd : static_cast<float>(integer());
  }

 private:
  std::minstd_rand random_;
};

}  // namespace ingot::fuzz
