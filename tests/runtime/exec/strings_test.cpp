#include <array>
#include <ingot/string_table.hpp>

#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"

namespace ingot::testing {
namespace {

/// Gives y[n] = x[n], both of strings.
constexpr std::string_view echo_patch = R"({
  "inputs": [{"name": "x", "dtype": "string", "shape": ["n"], "buffer": 0}],
  "outputs": [{"name": "y", "dtype": "string", "shape": ["n"], "buffer": 1, "data_dependent": false}],
  "weight_bytes": 96, "strings": 2,
  "buffers": [{"name": "x", "device": "cpu", "kind": "input"}, {"name": "y", "device": "cpu", "kind": "output"},
              {"name": "strings", "device": "cpu", "kind": "weight", "offset": 64, "bytes": 32}],
  "shapes": [{"op": "size", "to": "elements", "fn": "mul", "args": ["n", 8]}],
  "steps": [{"op": "copy", "from": 0, "to": 1, "bytes": "elements", "to_offset": 0}]
})";

constexpr std::array<int64_t, 1> three{3};

}  // namespace

TEST_CASE("a table of strings gives each its own number, and survives as bytes") {
  StringTable table;
  for (int64_t number = 0; number < 1000; ++number) REQUIRE(table.add(std::to_string(number)) == number);
  CHECK(table.add("77") == 77);
  const std::vector<std::byte> bytes = table.serialize();
  const StringTableView view = StringTableView::of(bytes.data());
  CHECK(view.size() == 1000);
  CHECK(view.find("999") == 999);
  CHECK(view[500] == "500");
  CHECK_FALSE(view.find("1000"));
}

TEST_CASE("strings go in, come out, and may go in again") {
  Context context{Model(Pair({echo_patch}).graph())};
  const std::array<int64_t, 4> offsets{1, 4, 4, 7};
  const IngotStrings words{offsets.data(), "_iosweb"};
  const DLTensor y = context.run(context.run({tensor_view(&words, three)}))[0];
  CHECK(shape_of(y) == Sizes{3});
  CHECK(tensor_string(y, 0) == "ios");
  CHECK(tensor_string(y, 1).empty());
  CHECK(tensor_string(y, 2) == "web");
}

TEST_CASE("malformed strings are refused") {
  Context context{Model(Pair({echo_patch}).graph())};
  const auto run = [&](IngotStrings strings) { return context.run({tensor_view(&strings, three)}); };
  const std::array<int64_t, 4> rising{0, 1, 2, 3};
  const std::array<int64_t, 4> falling{0, 2, 1, 3};
  CHECK_FAILS(run({nullptr, "abc"}), "offsets, given a null pointer");
  CHECK_FAILS(run({rising.data(), nullptr}), "text, given a null pointer");
  CHECK_FAILS(run({falling.data(), "abc"}), "given 2 and then 1");
  CHECK_FAILS(context.run({tensor_view(rising.data(), three)}), "expected type string, given int64");
  const IngotStrings words{rising.data(), "abc"};
  const IngotStrings mine{};
  CHECK_FAILS(run_into(context, tensor_view(&words, three), tensor_view(&mine, three)), "expected null data");
  CHECK_FAILS(Model(Pair({echo_patch, R"({"strings": null})"}).graph()), R"("strings" is missing)");
}

}  // namespace ingot::testing
