// Transcribes English speech with Whisper, whose three ONNX files are the entries of one pair.
//
//   optimum-cli export onnx --model openai/whisper-tiny --no-post-process whisper-tiny
//   ingot compile whisper-tiny/{encoder,decoder,decoder_with_past}_model.onnx -o whisper
//       --cache 'past_key_values.*=present.*' --state encoder_hidden_states=last_hidden_state
//   transcribe whisper.json whisper-tiny talk.wav
//
// The Context carries the encoder's result and all the keys and values from entry to entry. Only tokens go in
// and scores come out. A long sound is cut every 30 seconds.
#include <ingot/ingot.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

#include "log_mel.hpp"
#include "sound.hpp"

namespace {

nlohmann::json read_json(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  return nlohmann::json::parse(file);
}

/// The text of each token.
class Vocabulary {
 public:
  explicit Vocabulary(const nlohmann::json& numbers) {
    for (const auto& [spelling, number] : numbers.get<std::map<std::string, int64_t>>())
      spellings_[number] = spelling;
    for (int byte = 0; byte < 256; ++byte) {
      const bool is_printable = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
      if (!is_printable) unprintable_ += static_cast<char>(byte);
    }
  }

  /// A token's spelling has a character for each byte. Those from U+0100 on stand for the unprintable bytes.
  [[nodiscard]] std::string text_of(int64_t token) const {
    const auto found = spellings_.find(token);
    if (found == spellings_.end()) return {};
    std::string text;
    for (const char32_t letter : std::filesystem::path(found->second).u32string())
      text += letter < 256 ? static_cast<char>(letter) : unprintable_.at(letter - 256);
    return text;
  }

 private:
  std::map<int64_t, std::string> spellings_;
  std::string unprintable_;
};

class Transcriber {
 public:
  Transcriber(const char* graph_path, const std::filesystem::path& folder)
      : context_(ingot::Model(graph_path)), vocabulary_(read_json(folder / "vocab.json")) {
    const nlohmann::json config = read_json(folder / "generation_config.json");
    prompt_ = {config.at("decoder_start_token_id"), config.at("lang_to_id").at("<|en|>"),
               config.at("task_to_id").at("transcribe"), config.at("no_timestamps_token_id")};
    end_token_ = config.at("eos_token_id");
    most_tokens_ = config.at("max_length");
  }

  std::string transcribe(std::span<const float> sound) {
    const std::vector<float> features = log_mel_.of(sound);
    const std::array<int64_t, 3> shape{1, LogMel::bands, LogMel::frames};
    encoder_.run({ingot::tensor_view(features.data(), shape)});

    std::string text;
    int64_t token = next_token(first_step_, prompt_);
    while (token != end_token_ && context_.cache_length() < most_tokens_) {
      text += vocabulary_.text_of(token);
      token = next_token(later_step_, {&token, 1});
    }
    return text;
  }

 private:
  /// The likeliest of the tokens of text and the end, which is the last of them.
  [[nodiscard]] int64_t next_token(ingot::Context& decoder, std::span<const int64_t> tokens) const {
    const std::array<int64_t, 2> shape{1, std::ssize(tokens)};
    const std::array inputs{IngotNamedTensor{"input_ids", ingot::tensor_view(tokens.data(), shape)}};
    std::array outputs{IngotNamedTensor{"logits", {}}};
    decoder.run_named(inputs, outputs);
    const DLTensor& all = outputs[0].tensor;
    const auto scores = ingot::tensor_elements<float>(all).last(ingot::tensor_shape(all).back());
    return std::ranges::max_element(scores.first(std::min<size_t>(scores.size(), end_token_ + 1))) -
           scores.begin();
  }

  ingot::Context context_;
  ingot::Context encoder_ = context_.entry("encoder_model");
  ingot::Context first_step_ = context_.entry("decoder_model");
  ingot::Context later_step_ = context_.entry("decoder_with_past_model");
  Vocabulary vocabulary_;
  LogMel log_mel_;
  std::vector<int64_t> prompt_;
  int64_t end_token_ = 0;
  int64_t most_tokens_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: transcribe PREFIX.json EXPORT_FOLDER SOUND.wav\n";
    return 2;
  }
  try {
    Transcriber transcriber(argv[1], argv[2]);
    const std::vector<float> sound = read_sound(argv[3]);
    for (std::span rest(sound); !rest.empty();) {
      const size_t count = std::min<size_t>(rest.size(), LogMel::most_samples);
      std::cout << transcriber.transcribe(rest.first(count)) << '\n' << std::flush;
      rest = rest.subspan(count);
    }
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
