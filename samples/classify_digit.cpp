// Classifies a drawing with the sample model, through the runtime alone.
//
//   ingot compile samples/digits/model.onnx -o digits
//   classify_digit digits.json
#include <ingot/ingot.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <iomanip>
#include <iostream>
#include <string_view>

namespace {

constexpr std::array<int64_t, 4> shape{1, 1, 8, 8};
constexpr std::string_view drawing =
    "..###..."
    ".##.##.."
    "....##.."
    "....##.."
    "...##..."
    "..##...."
    "..#####."
    "..#####.";

void classify(const char* graph_path) {
  const ingot::Model model(graph_path);
  ingot::Context context(model);

  std::array<float, drawing.size()> pixels{};
  std::ranges::transform(drawing, pixels.begin(), [](char mark) { return mark == '#' ? 1.0F : 0.0F; });

  const auto outputs = context.run({ingot::tensor_view(pixels.data(), shape)});
  const auto probabilities = ingot::tensor_elements<float>(outputs[0]);
  const auto best = std::ranges::max_element(probabilities);

  for (size_t row = 0; row < drawing.size(); row += shape[3]) {
    std::cout << drawing.substr(row, shape[3]) << '\n';
  }
  std::cout << "This is a " << best - probabilities.begin() << ", with probability " << std::fixed
            << std::setprecision(3) << *best << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: classify_digit PREFIX.json\n";
    return 2;
  }
  try {
    classify(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
