// One channel at a time is copied into a padded plane. Its filter and the constants of its epilogue then stay
// in registers for the whole image, no tap needs a test, and a word holds up to four neighbouring taps of
// bytes.
#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/scalar/scalar.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot {
namespace {

class ScalarDepthwise {
 public:
  ScalarDepthwise(Lowering& lowering, const Stage& stage) : lowering_(lowering), stage_(stage) {
    for (const WindowAxis& axis : window_)
      padded_.push_back(max((axis.positions - 1) * axis.stride + axis.span(), 0));
    steps_.back() = ceil_div(taps_.back(), step_);
    // The last word of a line may reach past its taps, where the filter has zeros.
    plane_ = code_.buffer("plane", type_of(0), element_count(padded_) + step_ - 1, Scope::scratch);
    filter_ = code_.buffer("filter", type_of(1), element_count(steps_) * step_, Scope::local);
  }

  void emit() {
    fill(plane_, padding_of(lowering_, conv_));
    fill(filter_, 0);
    code_.loops("channel", part_of(stage_.domain, 0, 2), [&](const Exprs& outer) {
      copy_image(outer);
      code_.loops("tap", taps_, [&](const Exprs& tap) {
        const Expr line = flatten(part_of(tap, 0, tap.size() - 1), part_of(taps_, 0, tap.size() - 1));
        code_.store(filter_[line * steps_.back() * step_ + tap.back()],
                    lowering_.read({conv_.inputs[1], concatenated({outer[1], 0}, tap)}));
      });
      code_.loops("pixel", part_of(stage_.domain, 2), [&](const Exprs& pixel) {
        emit_epilogue(lowering_, stage_, concatenated(outer, pixel), summed(pixel));
      });
    });
  }

 private:
  [[nodiscard]] DType type_of(size_t input) const { return lowering_.graph[conv_.inputs[input]].type.dtype; }

  void fill(const Buffer& buffer, Expr value) {
    code_.loop("i", buffer.extent, [&](Expr i) { code_.store(buffer[i], value); });
  }

  void copy_image(const Exprs& outer) {
    const Shape image = part_of(lowering_.graph.shape(conv_.inputs[0]), 2);
    Exprs starts;  // in the image, of which a negative padding cuts some off
    Shape extents;
    for (size_t axis = 0; axis < image.size(); ++axis) {
      const Expr start = starts.emplace_back(max(-window_[axis].pad_before, 0));
      extents.push_back(max(min(image[axis], padded_[axis] - window_[axis].pad_before) - start, 0));
    }
    code_.loops("i", extents, [&](Exprs source) {
      Exprs place;
      for (size_t axis = 0; axis < source.size(); ++axis) {
        source[axis] = source[axis] + starts[axis];
        place.push_back(source[axis] + window_[axis].pad_before);
      }
      code_.store(plane_[flatten(place, padded_)],
                  lowering_.read({conv_.inputs[0], concatenated(outer, source)}));
    });
  }

  Expr summed(const Exprs& pixel) {
    const Expr sum = code_.let("sum", cast(kernel_.sums, 0));
    const auto take_step = [&](const Exprs& step) {
      Exprs place;
      for (size_t axis = 0; axis < step.size(); ++axis) {
        const Expr tap = axis + 1 == step.size() ? step[axis] * step_ : step[axis];
        place.push_back(pixel[axis] * window_[axis].stride + tap * window_[axis].dilation);
      }
      const Expr x = vector_at(plane_[flatten(place, padded_)], 0, step_);
      const Expr weight = vector_at(filter_[flatten(step, steps_) * step_], 0, step_);
      code_.assign(sum, step_ == kernel_.depth() ? kernel_.multiply_add(x, weight, sum)
                                                 : sum + cast(sum.dtype(), x) * cast(sum.dtype(), weight));
    };
    const int64_t most_unrolled = lowering_.target.prefers_size ? 3 : 25;
    if (const int64_t count = estimate(element_count(steps_)); count <= most_unrolled) {
      for (int64_t step = 0; step < count; ++step) take_step(unflatten(step, steps_));
    } else {
      code_.loops("tap", steps_, take_step);
    }
    return sum;
  }

  Lowering& lowering_;
  const Stage& stage_;
  Code& code_ = lowering_.code;
  const Node& conv_ = stage_.root();
  const Window& window_ = conv_.as<primitive::Conv>()->window;
  const MicroKernel& kernel_ = scalar_kernel(lowering_.target, conv_);
  Shape taps_ = part_of(lowering_.graph.shape(conv_.inputs[1]), 2);
  /// How many taps of a line are multiplied at once.
  int64_t step_ = window_.back().dilation == 1 && taps_.back() != 1 ? kernel_.depth() : 1;
  Shape steps_ = taps_;
  Shape padded_;
  Buffer plane_;
  Buffer filter_;
};

}  // namespace

bool emit_scalar_depthwise(Lowering& lowering, const Stage& stage) {
  constexpr int64_t most_taps = 256;  // which go on the stack, and are summed in one run
  const Node& conv = stage.root();
  const auto taps = element_count(part_of(lowering.graph.shape(conv.inputs[1]), 2)).as_integer();
  if (!taps || *taps == 0 || *taps > most_taps ||
      std::ranges::any_of(conv.as<primitive::Conv>()->window, is_sparse))
    return false;
  ScalarDepthwise(lowering, stage).emit();
  return true;
}

}  // namespace ingot
