#include "compiler/calibrate/costs.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/ops/quantized/hadamard.hpp"
#include "compiler/schedule/cpu/microkernels/microkernel.hpp"
#include "compiler/target/cost_model.hpp"
#include "compiler/target/scalar_cores.hpp"

namespace ingot::calibrate {
namespace {

// Cycles for each vector of activations.
constexpr double to_round = 2;
constexpr double to_find_peak = 3;
constexpr double to_rotate = 8;
constexpr double to_scale_sums = 1;

constexpr double cycles_per_kernel = 150;
constexpr double winograd_gain = 2;
constexpr double scalar_fma_cycles = 3;
constexpr double least_gain = 1.1;

const MicroKernel& integer_kernel(const Target& target) {
  const MicroKernel* bytes = micro_kernel_for(target, DType::int8);
  return bytes != nullptr ? *bytes : *micro_kernel_for(target, DType::int16);
}

bool is_depthwise(const WeightMatrix& form) { return form.groups() > 1 && form.depth() == form.taps(); }

double arithmetic_cycles(const Target& target, const Layer& layer, const MicroKernel& kernel) {
  const WeightMatrix& form = layer.form();
  const int64_t lanes = kernel.seen_by_tiles(target).lanes;
  const int64_t runs = is_depthwise(form) ? 1 : form.groups();
  const int64_t vectors = runs * ceil_div(layer.columns() / runs, lanes);
  const bool is_float = kernel.factors == DType::float32;
  const bool takes_winograd = is_float && form.groups() == 1 && form.taps() >= 9 && form.channels() >= 16 &&
                              layer.has_unit_strides && !target.prefers_size && !is_scalar(target);
  const double step = is_float && is_scalar(target) ? scalar_fma_cycles : kernel.cycles;
  return layer.rows() * static_cast<double>(vectors * ceil_div(form.depth(), kernel.depth())) * step /
         (takes_winograd ? winograd_gain : 1);
}

}  // namespace

double bits_per_weight(Precision precision, int64_t depth) {
  const double parameters = rounds_activations(precision) ? 32 : 16 + 8;
  return (precision == Precision::int4_weights ? 4 : 8) +
         parameters * static_cast<double>(grid_of(precision, depth).blocks(depth)) /
             static_cast<double>(depth);
}

CycleModel::CycleModel(std::vector<Target> targets, const std::vector<Layer>& layers)
    : targets_(std::move(targets)) {
  for (const Layer& layer : layers) model_weights_ += layer.weights();
}

double CycleModel::cycles_on(const Target& target, const Layer& layer, Precision precision,
                             const InputCoding& coding) const {
  const auto with_weights = [&](double arithmetic, int64_t width) {
    const bool are_cold = !is_scalar(target) && width * model_weights_ > target.l2_bytes;
    return are_cold ? with_cold_weights(arithmetic, width * layer.weights()) : arithmetic;
  };
  const MicroKernel& floats = *micro_kernel_for(target, DType::float32);
  if (precision == Precision::unchanged) return with_weights(arithmetic_cycles(target, layer, floats), 4);

  // A depthwise convolution of bytes sums in floats too.
  const MicroKernel& kernel =
      is_depthwise(layer.form()) && !is_scalar(target) ? floats : integer_kernel(target);
  const double limbs = precision == Precision::int16 ? 2 : 1;
  const double inputs = layer.input_rows * static_cast<double>(layer.form().channels()) / target.lanes;
  const double results = layer.rows() * static_cast<double>(layer.columns()) / target.lanes;
  const double before = (coding.range ? 0 : inputs * to_find_peak + cycles_per_kernel) +
                        (coding.rotation == 1 ? 0 : inputs * to_rotate + cycles_per_kernel);
  return before + limbs * (inputs * to_round + results * to_scale_sums) + (limbs - 1) * cycles_per_kernel +
         with_weights(limbs * arithmetic_cycles(target, layer, kernel), 1);
}

double CycleModel::cycles(const Layer& layer, Precision precision, const InputCoding& coding) const {
  double total = 0;
  for (const Target& target : targets_) total += cycles_on(target, layer, precision, coding);
  return total / static_cast<double>(targets_.size());
}

bool CycleModel::pays(const Layer& layer, Precision precision, const InputCoding& coding) const {
  if (layer.form().depth() > INT32_MAX / (UINT8_MAX * INT8_MAX)) return false;  // a sum could overflow
  return std::ranges::all_of(targets_, [&](const Target& target) {
    return least_gain * cycles_on(target, layer, precision, coding) <
           cycles_on(target, layer, Precision::unchanged, {});
  });
}

int64_t CycleModel::rotation_for(const Layer& layer) const {
  constexpr int64_t smallest = 16;  // the widest vector
  const int64_t size = std::gcd(layer.form().depth(), largest_hadamard_size);
  const bool has_template = !is_scalar(targets_.front()) && !targets_.front().gpu;
  return has_template && !layer.form().is_convolution() && size >= smallest ? size : 1;
}

bool CycleModel::saturates() const {
  return std::ranges::any_of(targets_, [](const Target& target) { return integer_kernel(target).saturates; });
}

}  // namespace ingot::calibrate
