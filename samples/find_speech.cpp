// Streams a sound file through Silero VAD, and prints from when to when somebody speaks.
//
//   ingot compile silero_vad.onnx -o vad --state state=stateN --input-shapes 'input:[1,576] state:[2,1,128]'
//   find_speech vad.json talk.wav
//
// The Context keeps the model's state from chunk to chunk. A run needs no allocation, lock or system call, so
// Detector::hear could be called from an audio callback.
#include <ingot/ingot.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <iomanip>
#include <iostream>
#include <optional>
#include <span>
#include <vector>

#include "sound.hpp"

namespace {

constexpr size_t chunk_size = 512;

class Detector {
 public:
  explicit Detector(const char* graph_path) : context_(ingot::Model(graph_path), 1) {
    hear(std::array<float, chunk_size>{});  // only a first run allocates
    context_.reset_states();
    context_.prefault();
  }

  /// The probability of speech in the next chunk.
  float hear(std::span<const float, chunk_size> chunk) {
    std::shift_left(window_.begin(), window_.end(), chunk_size);
    std::ranges::copy(chunk, window_.end() - chunk_size);
    const std::array<int64_t, 2> shape{1, std::ssize(window_)};
    const int64_t rate = sample_rate;
    const std::array inputs{IngotNamedTensor{"input", ingot::tensor_view(window_.data(), shape)},
                            IngotNamedTensor{"sr", ingot::tensor_view(&rate, {})}};
    std::array outputs{IngotNamedTensor{"output", {}}};
    context_.run_named(inputs, outputs);
    return ingot::tensor_elements<float>(outputs[0].tensor)[0];
  }

 private:
  ingot::Context context_;
  std::array<float, 64 + chunk_size> window_{};  // the model wants the end of the last chunk too
};

void print_speech(Detector& detector, std::span<const float> sound) {
  // Two thresholds, so that a probability near one of them does not flicker.
  constexpr float starts_speech = 0.5F;
  constexpr float ends_speech = 0.35F;
  const auto print = [](size_t from, size_t to) {
    std::cout << std::fixed << std::setprecision(2) << static_cast<double>(from) / sample_rate << " to "
              << static_cast<double>(to) / sample_rate << " s\n";
  };
  std::optional<size_t> start;
  for (size_t now = 0; now + chunk_size <= sound.size(); now += chunk_size) {
    const float probability = detector.hear(sound.subspan(now).first<chunk_size>());
    if (!start && probability >= starts_speech) {
      start = now;
    } else if (start && probability < ends_speech) {
      print(*start, now);
      start.reset();
    }
  }
  if (start) print(*start, sound.size());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: find_speech PREFIX.json SOUND.wav\n";
    return 2;
  }
  try {
    Detector detector(argv[1]);
    print_speech(detector, read_sound(argv[2]));
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
