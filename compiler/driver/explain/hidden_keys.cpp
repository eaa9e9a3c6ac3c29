#include "compiler/driver/explain/hidden_keys.hpp"

#include <fmt/core.h>

#include "compiler/fusion/attention/form.hpp"

namespace ingot {

std::string skipping_of(const Group& attention, bool is_on_gpu) {
  if (!attention.form) return "scores every key, as its weights are not a plain softmax of floats";
  const AttentionForm& form = *attention.form;
  if (!form.mask) return "scores every key, as no mask that could hide one was found";
  if (is_on_gpu && form.is_decoding() == true && (form.keys() > AttentionForm::few_keys) != false) {
    return fmt::format(
        "skips the keys that its mask gives minus infinity or the lowest float, if it has over {} keys",
        AttentionForm::few_keys);
  }
  if (!form.visibility) return "scores every key, as there are too few for skipping to pay";
  return fmt::format("skips the tiles of {0} queries by {0} keys that its mask hides, {1}", Visibility::side,
                     form.mask->slope == identity_of(Op::min, DType::float32)
                         ? "if it gives them minus infinity or the lowest float"
                         : "wherever their weights are certain to be 0");
}

}  // namespace ingot
