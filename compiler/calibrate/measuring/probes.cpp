#include "compiler/calibrate/measuring/probes.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ops/core/control_flow.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"
#include "compiler/passes/quantize/quantized_products.hpp"

namespace ingot::calibrate {
namespace {

constexpr auto host_function = "ingot_calibration_probe";

/// Gives the host's answer, which is one int64.
Value call_host(Builder& graph, std::vector<int64_t> numbers, const Values& inputs = {}) {
  const ExternalFunction function{.name = host_function,
                                  .is_handle = std::vector<bool>(inputs.size() + 1),
                                  .attributes = {{"numbers", std::move(numbers)}}};
  const Value answer = graph.variable({DType::int64, {}});
  graph.add_step(primitive::External{std::make_shared<ExternalFunction>(function)}, inputs, {answer});
  return answer;
}

Value input_rows(const WeightedProduct& product) {
  const Value x = move_axis(product.input, product.channel_axis(), -1);
  return reshape(x, {element_count(part_of(x.shape(), 0, x.rank() - 1)), x.dim(-1)});
}

/// The sums are picked by a stride that is prime, so as to fall in with no width of an image.
Value factors(const WeightedProduct& product) {
  constexpr int64_t stride = 1'000'003;
  const auto* convolution = product.node.as<primitive::Conv>();
  const int64_t most = convolution != nullptr ? 256 : 1024;
  Builder& graph = product.input.builder();
  const Shape sums = with_entry(graph.graph().shape(product.node.output()), product.channel_axis(), 1);
  const Expr count = element_count(sums);
  const int64_t taps = product.weights.taps();
  return compute(graph, {min(count, most), product.weights.channels() * taps}, [&](const Exprs& i) {
    const Exprs at = unflatten(i[0] * stride % max(count, 1), sums);
    if (convolution == nullptr) return product.input(with_entry(at, product.channel_axis(), i[1]));
    const Shape window = part_of(graph.graph().shape(product.node.inputs[1]), 2);
    return window_element(product.input, {at[0], i[1] / taps}, convolution->window, part_of(at, 2),
                          unflatten(i[1] % taps, window), 0);
  });
}

}  // namespace

Observer::Observer(const Workbench& workbench, const std::vector<Layer>& layers) {
  const std::map<uint64_t, size_t> numbers = numbers_of(layers);
  build_ = workbench.build_probe([&](Graph& graph) {
    std::set<std::pair<size_t, std::pair<size_t, ValueId>>> shown;
    rewrite_products(graph, [&](const WeightedProduct& product) -> std::optional<Value> {
      if (!numbers.contains(product.weights.digest())) return std::nullopt;
      const size_t layer = numbers.at(product.weights.digest());
      const auto show = [&](Sight sight, Value matrix) {
        call_host(matrix.builder(), {static_cast<int64_t>(layer), static_cast<int64_t>(sight)}, {matrix});
      };
      if (shown.emplace(layer, product.source()).second) {
        show(Sight::inputs, input_rows(product));
        show(Sight::factors, factors(product));
      }
      const Value result = product.in_float();
      show(Sight::energy, reshape(reduce(Op::add, result * result, axes_from(result, 0)), {1, 1}));
      return result;
    });
  });
  build_->loaded = workbench.load(*build_, {host_function, receive, this});
}

int32_t Observer::receive(IngotCall* call) {
  Observer& self = *static_cast<Observer*>(call->user_data);
  const int64_t* numbers = call->attributes->ints;
  const DLTensor& matrix = call->inputs[0];
  try {
    self.watcher_(numbers[0], static_cast<Sight>(numbers[1]),
                  {static_cast<float*>(matrix.data), matrix.shape[0], matrix.shape[1]});
  } catch (...) {  // which must not pass through the runtime
    self.failure_ = std::current_exception();
  }
  return 0;
}

void Observer::run(const std::string& sample, Watcher watcher) {
  watcher_ = std::move(watcher);
  run_on(*build_->loaded, sample);
  if (failure_) std::rethrow_exception(failure_);
}

Switchboard::Switchboard(const Workbench& workbench, std::span<const LayerChoice> layers) {
  build_ = workbench.build_probe([&](Graph& graph) {
    QuantizedProducts products(layers);
    rewrite_products(graph, [&](const WeightedProduct& product) -> std::optional<Value> {
      const auto layer = products.layer_of(product.weights);
      if (!layer) return std::nullopt;
      Builder& builder = product.input.builder();
      const Value is_on = call_host(builder, {static_cast<int64_t>(*layer)});
      Branch branch(builder, builder.size_at(is_on, 0) > 0);
      branch.otherwise();
      return branch.join([&] { return Values{products.quantized(product)}; },
                         [&] { return Values{product.in_float()}; })[0];
    });
  });
  build_->loaded = workbench.load(*build_, {host_function, answer, &quantized_});
  reference_ = workbench.load(*build_, {host_function, answer, &none_});
}

int32_t Switchboard::answer(IngotCall* call) {
  const auto& quantized = *static_cast<const std::span<const size_t>*>(call->user_data);
  *static_cast<int64_t*>(call->outputs[0].data) =
      std::ranges::count(quantized, static_cast<size_t>(call->attributes->ints[0]));
  return 0;
}

void Switchboard::feed(const std::string& sample) {
  run_on(*reference_, sample);
  build_->loaded->feed(sample);
}

void Switchboard::compare(std::span<const size_t> layers, OutputErrors& errors) {
  quantized_ = layers;
  build_->loaded->run();
  errors.add(build_->loaded->outputs(), reference_->outputs());
}

}  // namespace ingot::calibrate
