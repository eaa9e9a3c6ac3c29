#include "cli/tensors/tensor_file.hpp"

#include <array>

#include "cli/tensors/npy.hpp"
#include "cli/tensors/npz.hpp"
#include "tests/cli/arrays.hpp"
#include "tests/runtime/fixture/pair.hpp"

namespace ingot::testing {
namespace {

using namespace cli;
using namespace std::string_literals;

std::string npy(const std::string& descr, const std::string& shape, const std::string& data,
                const std::string& fortran_order = "False") {
  const std::string header =
      "{'descr': " + descr + ", 'fortran_order': " + fortran_order + ", 'shape': " + shape + ", }\n";
  return std::string(npy_magic) + "\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

Destination destination(const std::string& path) {
  OutputFiles outputs;
  return claim_tensor_file(outputs, path);
}

}  // namespace

TEST_CASE(".npy in either order of axes and bytes") {
  CHECK(reals_of(decode_npy(npy("'|u1'", "(2, 3)", "\1\4\2\5\3\6", "True"))) == Reals{1, 2, 3, 4, 5, 6});
  CHECK(reals_of(decode_npy(npy("'>i2'", "(2L,)", "\1\2\xff\xfe"))) == Reals{258, -2});
  CHECK(reals_of(decode_npy(npy("'|b1'", "(2,)", "\0\7"s))) == Reals{0, 1});
  CHECK(reals_of(decode_npy(npy("'|V2'", "()", "\xc0\x3f"))) == Reals{1.5});
  CHECK(decode_npy(npy("'<f4'", "(0, 3)", "", "True")).shape() == Sizes{0, 3});
}

TEST_CASE("a bad .npy is refused") {
  CHECK_FAILS(decode_npy(npy("'<f4'", "(1000000000000,)", "1234")),
              "takes 4000000000000 bytes, and it has 4");
  CHECK_FAILS(decode_npy(npy("'<f4'", "(4294967296, 4294967296)", "")), "overflows");
  CHECK_FAILS(decode_npy(npy("'<f4'", "(-1,)", "")), "negative");
  CHECK_FAILS(decode_npy(npy("'<f4'", "(1, x)", "")), "malformed shape");
  CHECK_FAILS(decode_npy(npy("'|O'", "()", "")), "pickled");
  CHECK_FAILS(decode_npy(npy("'<c8'", "()", "")), R"(NumPy type "c8")");
  CHECK_FAILS(decode_npy(npy("[('a', '<f4')]", "()", "")), "records");

  const std::string whole = encode_npy(array_of(DType::float32, {1, 2}));
  for (size_t length = 0; length < whole.size(); ++length) CHECK_THROWS(decode_npy(whole.substr(0, length)));
}

TEST_CASE("a small file cannot ask for much memory or time") {
  CHECK_FAILS(decode_npy(npy("'<U0'", "(1000000000000,)", "")), "no room for a letter");
  CHECK_FAILS(decode_npy(encode_npy(Tensor(DType::int8, Sizes(65, 1)))), "more than 64 axes");

  CHECK_FAILS(npy_header_bytes(std::string(npy_magic) + "\2\0\0\0\0\x7f"s), "its header claims");
  const Tensor zeros(DType::uint8, {1000});
  const std::string archive = encode_npz(std::array{NamedTensor{"x", zeros}, NamedTensor{"y", Tensor()}});
  const size_t first_listing = archive.find("PK\1\2");
  const size_t second_listing = archive.rfind("PK\1\2");
  constexpr size_t method = 10;
  constexpr size_t listing_bytes = 46;
  constexpr char bzip2 = 12;
  CHECK_FAILS(open_npz(std::string(archive).replace(first_listing + method, 1, 1, bzip2)), "than deflate");
  CHECK_FAILS(open_npz(std::string(archive).replace(second_listing, listing_bytes, archive, first_listing,
                                                    listing_bytes)),
              "larger than itself");
}

TEST_CASE(".npz keeps names, types, shapes and values") {
  const std::vector<NamedTensor> written{
      {"a:0", array_of(DType::int64, {-5, 6})},
      {"/b/\u00fc.npy", array_of(DType::float16, {0.5}).reshaped({})},
      {"empty", Tensor(DType::boolean, {2, 0})},
  };
  const TemporaryFolder folder;
  const std::array paths{folder.path("out.npz")};
  write_tensor_file(destination(paths[0]), written);
  const std::vector<StoredTensor> read = open_tensor_files(paths);
  REQUIRE(read.size() == written.size());
  for (size_t i = 0; i < read.size(); ++i) {
    CHECK(read[i].name == written[i].name);
    CHECK(read[i].dtype == written[i].tensor.dtype());
    CHECK(read[i].shape == written[i].tensor.shape());
    CHECK(reals_of(read[i].load()) == reals_of(written[i].tensor));
  }
  CHECK(open_npz(encode_npz({})).empty());
  CHECK(decode_npy(encode_npy(array_of(DType::bfloat16, {1}))).dtype() == DType::float32);
  CHECK_FAILS(write_tensor_file(destination(folder.path("out.npy")), written), "cannot write 3 arrays");
}

TEST_CASE("a damaged or foreign file is refused by name") {
  const TemporaryFolder folder;
  const auto read = [&](const std::string& content) {
    replace_file(folder.path("in.npz"), content);
    return open_tensor_files(std::array{folder.path("in.npz")}).at(0).load();
  };
  std::string archive = encode_npz(std::array{NamedTensor{"x", array_of(DType::uint8, {'a', 'b', 'c'})}});
  CHECK_FAILS(read(archive.substr(0, archive.size() / 2)), "in.npz: it is a truncated or damaged ZIP");
  archive[archive.find("abc")] = 'z';
  CHECK_FAILS(read(archive), R"(array "x": it is damaged)");
  CHECK_FAILS(read(""), "it is empty");
  CHECK_FAILS(read("1,2,3\n"), "not an .npz or .npy file");
}

TEST_CASE("tensors are matched by their exact names; an unnamed one only when there is no choice") {
  const auto match = [](const std::vector<std::string>& given, const std::vector<std::string>& names) {
    std::vector<StoredTensor> tensors(given.size());
    for (size_t i = 0; i < given.size(); ++i) tensors[i].name = given[i];
    std::string present;
    for (const auto* tensor : match_by_name(tensors, names, "input"))
      present += tensor != nullptr ? 'y' : 'n';
    return present;
  };
  CHECK(match({"b"}, {"a", "b"}) == "ny");
  CHECK(match({""}, {"a"}) == "y");
  CHECK(match({"arr_0"}, {"a"}) == "y");
  CHECK_FAILS(match({"a"}, {"a:0"}), R"(no input "a"; its inputs are: "a:0")");
  CHECK_FAILS(match({"arr_0"}, {"a", "b"}), "has no name");
  CHECK_FAILS(match({"a", "a"}, {"a"}), "given twice");
}

}  // namespace ingot::testing
