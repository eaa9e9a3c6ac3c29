#include "compiler/calibrate/choices_file.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <span>

#include "compiler/emit/packed_text.hpp"
#include "compiler/ops/quantized/hadamard.hpp"
#include "compiler/support/digest.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/json_field.hpp"
#include "compiler/support/text.hpp"
#include "compiler/support/unicode.hpp"

namespace ingot::calibrate {
namespace {

using Json = nlohmann::json;

constexpr auto calibrate_again = "save it again, with --calibration and --save-choices";

uint64_t digest_of_text(std::string_view text, uint64_t seed) {
  return digest_of(std::as_bytes(std::span(text)), seed);
}

std::string hex(uint64_t digest) { return fmt::format("{:016x}", digest); }

/// Of what the JSON means, however a tool has laid it out.
uint64_t checksum_of(const Json& value, uint64_t seed = 0) {
  if (value.is_string()) return digest_of_text(value.get_ref<const std::string&>(), seed);
  if (value.is_number()) return digest_of_text(hex(std::bit_cast<uint64_t>(value.get<double>())), seed);
  if (!value.is_structured()) return digest_of_text(value.dump(), seed);
  for (const auto& [key, item] : value.items()) seed = checksum_of(item, digest_of_text(key, seed));
  return seed;
}

std::string valid_text(const std::string& name) { return is_utf8(name) ? name : printable(name); }

Json valid_texts(const std::vector<std::string>& names) {
  Json texts = Json::array();
  for (const std::string& name : names) texts.push_back(valid_text(name));
  return texts;
}

template <class Element>
Json packed(const std::vector<Element>& elements) {
  return {{"count", elements.size()}, {"data", packed_text(std::as_bytes(std::span(elements)))}};
}

/// No array has more elements than its layer has weights.
template <class Element>
std::vector<Element> unpacked(const Json& array, int64_t weights) {
  const auto count = array.at("count").get<int64_t>();
  if (count < 0 || count > weights) refuse("an array has {} elements", count);
  std::vector<Element> elements(count);
  unpack_text(array.at("data").get_ref<const std::string&>(), std::as_writable_bytes(std::span(elements)));
  return elements;
}

template <class Enum>
Enum named(const Json& name, Enum last) {
  for (int number = 0; number <= static_cast<int>(last); ++number) {
    if (name == name_of(static_cast<Enum>(number))) return static_cast<Enum>(number);
  }
  refuse("{} is not known", name.dump());
}

Json json_of(const LayerChoice& choice, const LayerNote& note) {
  Json layer{{"nodes", valid_texts(note.nodes)},
             {"weights", note.weights},
             {"bits", note.bits},
             {"error", note.error ? Json(*note.error) : Json()},
             {"reason", name_of(note.reason)},
             {"precision", name_of(choice.precision)}};
  if (choice.precision == Precision::unchanged) return layer;
  const auto& [gains, rotation, range, is_unsigned] = choice.input;
  layer["input"] = {
      {"gains", packed(gains)},
      {"rotation", rotation},
      {"range", range ? Json{{"step", range->step}, {"zero_point", range->zero_point}} : Json()},
      {"unsigned", is_unsigned}};
  for (const auto& rounding : choice.matrices) {
    layer["matrices"].push_back({{"digest", hex(rounding->digest)},
                                 {"scales", packed(rounding->scales)},
                                 {"zeros", packed(rounding->zeros)},
                                 {"nudges", packed(rounding->nudges)},
                                 {"offsets", packed(rounding->offsets)}});
  }
  return layer;
}

LayerNote note_of(const Json& layer) {
  const Json& error = layer.at("error");
  return {layer.at("nodes"), layer.at("weights"), layer.at("bits"),
          error.is_null() ? std::nullopt : std::optional(error.get<double>()),
          named(layer.at("reason"), LayerNote::Reason::not_finite)};
}

LayerChoice choice_of(const Json& layer) {
  LayerChoice choice{named(layer.at("precision"), Precision::int16)};
  if (choice.precision == Precision::unchanged) return choice;
  const int64_t weights = layer.at("weights");
  const Json& input = layer.at("input");
  choice.input = {
      unpacked<float>(input.at("gains"), weights), input.at("rotation"), {}, input.at("unsigned")};
  if (const Json& range = input.at("range"); !range.is_null())
    choice.input.range = {range.at("step"), range.at("zero_point")};
  const auto rotation = static_cast<uint64_t>(choice.input.rotation);
  if (!std::has_single_bit(rotation) || rotation > largest_hadamard_size)
    refuse("a rotation is {}", rotation);
  for (const Json& matrix : layer.at("matrices")) {
    choice.matrices.push_back(std::make_shared<const Rounding>(Rounding{
        std::strtoull(matrix.at("digest").get<std::string>().c_str(), nullptr, 16),
        unpacked<float>(matrix.at("scales"), weights), unpacked<uint8_t>(matrix.at("zeros"), weights),
        unpacked<uint8_t>(matrix.at("nudges"), weights), unpacked<float>(matrix.at("offsets"), weights)}));
  }
  return choice;
}

Json json_of(const Measurement& measurement) {
  Json outputs = Json::array();
  for (const auto& [name, is_label, elements, error, bound] : measurement.outputs) {
    outputs.push_back({{"name", valid_text(name)},
                       {"label", is_label},
                       {"elements", elements},
                       {"error", error},
                       {"bound", bound}});
  }
  return {{"max_error", measurement.budget},
          {"seen_samples", measurement.seen_samples},
          {"held_out_samples", measurement.held_out_samples},
          {"float_weight_bytes", measurement.float_weight_bytes},
          {"outputs", outputs}};
}

Measurement measurement_of(const Json& saved) {
  Measurement measurement{.budget = saved.at("max_error"),
                          .seen_samples = saved.at("seen_samples"),
                          .held_out_samples = saved.at("held_out_samples"),
                          .float_weight_bytes = saved.at("float_weight_bytes")};
  for (const Json& output : saved.at("outputs")) {
    measurement.outputs.push_back({output.at("name"), output.at("label"), output.at("elements"),
                                   output.at("error"), output.at("bound")});
  }
  return measurement;
}

void require_subject(const Json& file, const Subject& subject) {
  if (file.at("model") != hex(subject.model)) throw Error("it was saved for another model", calibrate_again);
  if (file.at("flags") == valid_texts(subject.flags)) return;
  const auto text = [](const std::vector<std::string>& flags) {
    return flags.empty() ? "none of --cache, --only-output and --skip-padding" : join(flags, " ");
  };
  throw Error(fmt::format("it was saved with {}, and this command has {}", text(file.at("flags")),
                          text(subject.flags)),
              "give the same flags, since they decide which outputs were measured");
}

Choices choices_of(std::string_view text, const Subject& subject) try {
  if (text.starts_with("version https://git-lfs"))
    throw Error("it is a Git LFS pointer", "run `git lfs pull`");
  constexpr int deepest = 8;
  Json file = Json::parse(text, [](int depth, Json::parse_event_t, const Json&) { return depth <= deepest; });
  if (!file.contains("kind") || file["kind"] != "choices")
    refuse("it is not a file that --save-choices wrote");
  if (file.at("version") != choices_version) {
    throw Error(fmt::format("its format version is {}, and this Ingot reads {}", file["version"].dump(),
                            choices_version),
                "use the Ingot that wrote it, or a later one");
  }
  const Json checksum = file.at("checksum");
  file.erase("checksum");
  file.erase("$schema");
  if (checksum != hex(checksum_of(file)))
    throw Error("it has been changed since it was saved", calibrate_again);
  require_subject(file, subject);

  Choices choices{named(file.at("lowest"), Precision::int16),
                  file.at("other_weights") == "f16" ? WeightType::float16 : WeightType::as_given};
  for (const Json& layer : file.at("layers")) {
    choices.layers.push_back(choice_of(layer));
    choices.notes.push_back(note_of(layer));
  }
  if (!file.at("measurement").is_null()) choices.measurement = measurement_of(file["measurement"]);
  return choices;
} catch (const Json::exception& error) {
  const std::string_view message = error.what();  // starts with the exception's id, in brackets
  throw Error(fmt::format("it is not a whole file of choices, as JSON in UTF-8: {:.200}",
                          message.substr(message.find(' ') + 1)),
              calibrate_again);
}

}  // namespace

const FileKind choices_kind{"a file of choices",
                            [](std::string_view text) { return json_field(text, "kind") == "\"choices\""; }};

Subject::Subject(const std::string& model_path, const CompileOptions& options) {
  std::vector<std::string> files = external_files_of_model(model_path);
  files.push_back(model_path);
  for (const std::string& file : files) model = digest_of_text(MappedFile(file).content(), model);
  for (const std::string& cache : options.caches) flags.push_back("--cache " + cache);
  for (const std::string& output : options.import.only_outputs) flags.push_back("--only-output " + output);
  if (!options.padding_mask.empty()) flags.push_back("--skip-padding " + options.padding_mask);
  std::ranges::sort(flags);
}

std::string choices_text(const Choices& choices, const Subject& subject) {
  Json file{{"version", choices_version},
            {"kind", "choices"},
            {"model", hex(subject.model)},
            {"flags", valid_texts(subject.flags)},
            {"lowest", name_of(choices.lowest)},
            {"other_weights", choices.other_weights == WeightType::float16 ? Json("f16") : Json()},
            {"measurement", choices.measurement ? json_of(*choices.measurement) : Json()},
            {"layers", Json::array()}};
  for (size_t i = 0; i < choices.layers.size(); ++i)
    file["layers"].push_back(json_of(choices.layers[i], choices.notes[i]));
  file["checksum"] = hex(checksum_of(file));
  return file.dump(2) + '\n';
}

Choices read_choices(const std::string& path, const Subject& subject) {
  const std::string text = read_file(path);
  return with_context("cannot use " + path, [&] { return choices_of(text, subject); });
}

}  // namespace ingot::calibrate
