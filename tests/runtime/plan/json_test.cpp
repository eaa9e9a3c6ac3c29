#include <ingot/ingot.hpp>
#include <string>
#include <string_view>

#include "tests/runtime/fixture/pair.hpp"

namespace ingot::testing {
namespace {

/// Loads a graph that starts with `written` as a field, beside a library whose graph had `compiled` there.
/// The fixture hashes as the compiler does.
Model load_with(const std::string& compiled, const std::string& written) {
  const Pair pair({R"({"note": )" + compiled + "}"});
  replace_file(pair.graph(), R"({"note": )" + written + "," + contents_of(Pair().graph()).substr(1));
  return Model(pair.graph());
}

Model load_text(std::string_view graph) {
  const Pair pair;
  replace_file(pair.graph(), graph);
  return Model(pair.graph());
}

}  // namespace

TEST_CASE("the runtime hashes every kind of value as the compiler does") {
  for (const std::string value : {
           R"([null, true, false, [], {}, [[], [{}]], ""])",
           "[0, -0, -1, 4294967296, 18446744073709551615, -9223372036854775808]",
           "[18446744073709551616, -9223372036854775809]",
           "[0.0, -0.0, 1.0, 0.1, 1e-4, 1e-5, 1e14, 1e15, 1e21, -1.5e300, 5e-324, 1.7976931348623157e308]",
           "[9.999999747378752e-06, 3.4028234663852886e+38, 0.30000001192092896, 1e23]",
           R"("\" \\ \/ \b \f \n \r \t \u0000 \u001F \u007f \u00e9 \u20ac \ud83d\ude00 é € 😀")",
           R"({"b": 1, "é": 2, "a": {"z": 3, "": 4}, "ab": 5, "B": 6, "a\u0000": 7, "\"": 8})",
       }) {
    CAPTURE(value);
    CHECK_NOTHROW(load_with(value, value));
  }
}

TEST_CASE("another spelling of a value keeps the hash, and another value does not") {
  CHECK_NOTHROW(load_with("[1e-05, 100.0]", "[\r\n\t0.00001 , 1E+2 ]"));
  CHECK_NOTHROW(load_with(R"("é/a")", R"("\u00E9\/\u0061")"));
  CHECK_FAILS(load_with("0.1", "0.10000000000000002"), "do not match");
  CHECK_FAILS(load_with("[1, 2]", "[2, 1]"), "do not match");
  CHECK_FAILS(load_with(R"(["a", "b"])", R"(["a\",\"b"])"), "do not match");
  CHECK_FAILS(load_with(R"("a")", R"("a\u0000b")"), "do not match");
}

TEST_CASE("a graph may start with a byte order mark") {
  CHECK_NOTHROW(load_text("\xef\xbb\xbf" + contents_of(Pair().graph())));
}

TEST_CASE("a field that is given twice is refused") {
  CHECK_FAILS(load_with(R"({"a": 1})", R"({"a": 2, "a": 1})"), R"(the field "a" twice)");
  CHECK_FAILS(load_with(R"({"a": 1, "b": 1})", R"({"a": 1, "b": 1, "\u0061": 2})"), R"(the field "a" twice)");
}

TEST_CASE("text that is not JSON in UTF-8 is refused") {
  for (const std::string_view text : {" ", "{} {}", "[1,]", "[01]", "[NaN]", "[1e999]", "\"\xff\"", "\"\xf0",
                                      "\"\n\"", R"("\ud800")", R"("\u12)"}) {
    CAPTURE(text);
    CHECK_FAILS(load_text(text), "truncated or not JSON");
  }
  CHECK_FAILS(load_text(contents_of(Pair().graph()) + '\0' + "x"), "truncated or not JSON");
  CHECK_FAILS(load_text("[1, x]"), "at byte 5");
  CHECK_FAILS(load_text(R"("\udc00")"), "not Unicode");
  CHECK_FAILS(load_text("9e308"), "out of range");
  CHECK_FAILS(load_text("1e-2147483649"), "out of range");
}

TEST_CASE("a value of the wrong kind is refused") {
  const auto load = [](std::string_view patch) { return Model(Pair({patch}).graph()); };
  CHECK_FAILS(load(R"({"format": 1})"), "not a graph that Ingot compiled");
  CHECK_FAILS(load(R"({"producer": []})"), "expected a string, found a list");
  CHECK_FAILS(load(R"({"caches": {"input": 0}})"), R"("caches" is not a list)");
  CHECK_FAILS(load(R"({"variants": [1]})"), R"("target" is missing)");
  CHECK_FAILS(load(R"({"steps": [{"op": "loop", "condition": 0.5, "body": []}]})"),
              "expected a size, found a float");
  CHECK_FAILS(load(R"({"steps": [{"op": "alloc", "buffer": 1, "bytes": 1, "keep": 0}]})"),
              "expected a boolean");
}

}  // namespace ingot::testing
