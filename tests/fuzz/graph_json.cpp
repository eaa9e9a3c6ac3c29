// A target for libFuzzer: any text, as a JSON graph, is either read or refused with a Failure. That is all
// the runtime does with a graph before it holds the graph's hash against the library's. A graph that
// is read has the hash that the compiler would give it.
#include <cstdlib>
#include <ingot/graph_hash.hpp>
#include <nlohmann/json.hpp>
#include <vector>

#include "runtime/os/failure.hpp"
#include "runtime/plan/plan.hpp"
#include "runtime/plan/port_table.hpp"
#include "tests/fuzz/target.hpp"

namespace ingot::fuzz {
namespace {

using Json = nlohmann::json;

struct Place {
  std::string_view key;  ///< of the nearest field around the value
  Json* value;
};

void list_places(std::string_view key, Json& value, std::vector<Place>& places) {
  places.push_back({key, &value});
  if (!value.is_structured()) return;
  for (auto item = value.begin(); item != value.end(); ++item) {
    list_places(value.is_object() ? std::string_view(item.key()) : key, *item, places);
  }
}

/// Changes one value of `graph`, often to what `donor` has under the same key.
void mutate(Json& graph, Json donor, Dice& dice) {
  std::vector<Place> places;
  std::vector<Place> gifts;
  list_places("", graph, places);
  list_places("", donor, gifts);
  const Place place = dice.pick(places);
  Json& value = *place.value;
  const Place any = dice.pick(gifts);
  std::erase_if(gifts, [&](const Place& gift) { return gift.key != place.key; });
  const Json& alike = *(gifts.empty() ? any : dice.pick(gifts)).value;

  if (dice.one_in(8)) {
    value = dice.one_in(2) ? *any.value : dice.pick(std::array<Json, 4>{{nullptr, true, 1e300, UINT64_MAX}});
  } else if (value.is_structured() && !value.empty() && dice.one_in(2)) {
    value.erase(std::next(value.begin(), static_cast<ptrdiff_t>(dice.below(value.size()))));
  } else if (value.is_array()) {
    value.insert(value.begin() + static_cast<ptrdiff_t>(dice.below(value.size() + 1)), alike);
  } else if (value.is_object() && alike.is_object()) {
    value.insert(alike.begin(), alike.end());
  } else if (value.is_number() && !dice.one_in(4)) {
    value = dice.integer();
  } else {
    value = value.is_string() && dice.one_in(3) ? Json(with_bytes_mutated(value)) : alike;
  }
}

Json parsed(const uint8_t* data, size_t size) { return Json::parse(text_of(data, size), nullptr, false); }

std::string mutated(Json graph, const Json& donor, Dice& dice) {
  mutate(graph, donor, dice);
  return graph.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace
}  // namespace ingot::fuzz

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  using namespace ingot::fuzz;
  Dice dice(seed);
  const Json graph = dice.one_in(8) ? Json() : parsed(data, size);
  if (!graph.is_object()) return LLVMFuzzerMutate(data, size, most);
  return replace_input(data, size, most, mutated(graph, graph, dice));
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other,
                                            size_t other_size, uint8_t* out, size_t most, unsigned seed) {
  using namespace ingot::fuzz;
  Dice dice(seed);
  return replace_input(out, 0, most, mutated(parsed(data, size), parsed(other, other_size), dice));
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  using namespace ingot::runtime;
  static const ingot::fuzz::InputFile file(".json");
  for (const Plan& plan : read_plans(file.holding(ingot::fuzz::text_of(data, size)))) {
    if (plan.hash != ingot::graph_hash(ingot::fuzz::parsed(data, size))) std::abort();
    const PortTable inputs(plan, BufferKind::input);
    const PortTable outputs(plan, BufferKind::output);
  }
  return 0;
} catch (const ingot::runtime::Failure&) {
  return 0;
}
// NOLINTEND(readability-identifier-naming)
