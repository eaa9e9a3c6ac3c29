#include <elf.h>

#include <cstddef>

#include "runtime/os/features.hpp"
#include "tests/runtime/c_client.h"
#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"

namespace ingot::testing {

TEST_CASE("a pair loads by any of its three names, and describes itself") {
  const Pair pair;
  for (const std::string& path : {pair.prefix(), pair.graph(), pair.library()}) {
    const Model model(path);
    REQUIRE(model.input_count() == 1);
    const IngotTensorInfo& x = model.input(model.find_input("x"));
    CHECK(Sizes(x.shape, x.shape + x.ndim) == Sizes{-1, 4});
    CHECK(std::string(x.dim_names[0]) == "n");
    CHECK(x.dim_names[1] == nullptr);
    CHECK_FAILS(model.find_output("z"), R"(no output "z"; its outputs are: "y")");
    CHECK_FAILS(model.output(1), "no tensor at that position");
  }
}

TEST_CASE("C can run a pair, and a Context outlives its Model") {
  Values x{1, 1, 1, 1};
  Values y(4);
  CHECK(run_from_c(Pair().graph().c_str(), x.data(), y.data()) == INGOT_OK);
  CHECK(y == Values{1, 2, 3, 4});
  CHECK(run_from_c(nullptr, x.data(), y.data()) == INGOT_INVALID_ARGUMENT);
  CHECK(run_from_c(TemporaryFolder().path("absent").c_str(), x.data(), y.data()) == INGOT_INVALID_ARTIFACT);
}

TEST_CASE("a graph may be reformatted, but not edited or swapped") {
  const Pair pair;
  std::string graph = contents_of(pair.graph());
  std::erase(graph, '\n');
  replace_file(pair.graph(), graph);
  CHECK_NOTHROW(Model(pair.graph()));
  replace_file(pair.graph(), contents_of(Pair({R"({"library_digest": "1"})"}).graph()));
  CHECK_FAILS(Model(pair.graph()), "do not match");
}

TEST_CASE("a damaged graph is refused") {
  const Pair pair;
  const auto load = [&](const std::string& graph) {
    replace_file(pair.graph(), graph);
    return Model(pair.graph());
  };
  CHECK_FAILS(load(contents_of(pair.graph()).substr(0, 100)), "truncated or not JSON");
  CHECK_FAILS(load(""), "it is empty");
  CHECK_FAILS(load("[1]"), "not a graph that Ingot compiled");
  CHECK_FAILS(load(std::string(100000, '[') + std::string(100000, ']')), "nests deeper");
}

TEST_CASE("a graph that breaks the format is refused, though its hash matches") {
  const auto load = [](std::string_view patch) { return Model(Pair({patch}).graph()); };
  CHECK_FAILS(load(R"({"version": 4})"), "format version 4, and this runtime reads versions 1 to 3");
  CHECK_FAILS(load(R"({"kernels": null})"), R"("kernels" is missing)");
  CHECK_FAILS(load(R"({"kernels": []})"), "there is no kernel 0");
  CHECK_FAILS(load(R"({"sizes": ["n"]})"), R"(there is no size "elements")");
  CHECK_FAILS(load(R"({"sizes": [1]})"), "malformed");
  CHECK_FAILS(load(R"({"arena_bytes": 63})"), R"("small" ends outside)");
  CHECK_FAILS(load(R"({"arena_bytes": -1})"), "expected a count");
  CHECK_FAILS(load(R"({"target": {"kind": "cuda", "gpu": {"compute_capability": 1e300}}})"),
              "expected an integer");
  CHECK_FAILS(load(R"({"steps": [{"op": "draw", "to": "n", "seed": 1e300}]})"), "expected an integer");
  CHECK_FAILS(load(R"({"steps": [{"op": "jump"}]})"), R"(unknown step "jump")");
  CHECK_FAILS(load(R"({"steps": [{"op": "size", "to": "n", "fn": "div", "args": [1]}]})"), "of 1 arguments");
  CHECK_FAILS(load(R"({"steps": [{"op": "alloc", "buffer": 2, "bytes": 1, "keep": false}]})"),
              "cannot be allocated");
}

TEST_CASE("a library that is cut short anywhere is refused") {
  const Pair pair;
  const std::string library = contents_of(pair.library());
  for (size_t length = 0; length < library.size(); length += (library.size() / 40) + 1) {
    replace_file(pair.library(), library.substr(0, length));
    CHECK_FAILS(Model(pair.graph()), "is truncated");
  }
  replace_file(pair.library(), library.substr(0, library.size() - 1));
  CHECK_FAILS(Model(pair.graph()), "is truncated");
  replace_file(pair.library(), std::string(4096, 'x'));
  CHECK_FAILS(Model(pair.graph()), "not a 64-bit ELF shared library");
  std::filesystem::remove(pair.library());
  CHECK_FAILS(Model(pair.graph()), "model.so: No such file");
}

TEST_CASE("a library that lacks its graph's checksums is refused, unless they are skipped") {
  // The code is eight bytes here, all of them the graph's hash. This is the XXH3 of eight zeros.
  constexpr std::string_view checksums = R"({"checksums": {
    "code": "c77b3abb6f87acd9", "code_bytes": 8, "graph_hash_offset": 0, "weights": "1f", "unpacked_bytes": 0}})";
  const Pair pair({checksums});
  CHECK_FAILS(Model(pair.graph(), {}), "weights have the wrong checksum");
  CHECK_NOTHROW(Model(pair.graph(), {.skip_checksums = true}));
  pair.write({checksums, R"({"checksums": {"code_bytes": 1030, "graph_hash_offset": 1029}})"});
  CHECK_FAILS(Model(pair.graph()), "code has the wrong checksum");
  CHECK_NOTHROW(Model(pair.graph(), {.skip_checksums = true}));
}

TEST_CASE("a pair for another machine is refused, with what it needs and what is here") {
  const std::string here = "this machine is " + std::string(runtime::host_arch);
  const Pair foreign({R"({"target": {"arch": "riscv64"}})"});
  CHECK_FAILS(Model(foreign.graph()), ("compiled for riscv64, and " + here).c_str());

  const Pair demanding({R"({"target": {"features": ["avx1024"]}})"});
  const std::string present(runtime::host_features().at(0));
  CHECK_FAILS(Model(demanding.graph()), ("lacks: avx1024 (this machine has " + present).c_str());

  const Pair pair;
  CHECK_FAILS(Model(pair.graph(), {kDLCUDA, 1}), "cannot run on cuda:1");
  std::string library = contents_of(pair.library());
  library[offsetof(Elf64_Ehdr, e_machine)] = EM_PPC64;
  replace_file(pair.library(), library);
  CHECK_FAILS(Model(pair.graph()), here.c_str());
}

TEST_CASE("a pair recompiled at the same path loads fresh while the old one still runs") {
  const Pair pair;
  Context before{Model(pair.graph())};
  pair.write({positives_patch});
  Context after{Model(pair.graph())};
  const Floats x{{1, 4}, {1, -1, 1, -1}};
  CHECK(values_of(before.run({x.view()})[0]) == Values{1, -2, 3, -4});
  CHECK(values_of(after.run({x.view()})[0]) == Values{1, 1});
}

TEST_CASE("options from older and newer callers") {
  const Model model(Pair().graph());
  struct {
    IngotContextOptions known;
    int64_t future;
  } options{};
  options.known.threads = 3;
  const auto threads = [&](size_t struct_size) {
    options.known.struct_size = struct_size;
    IngotContext* context = nullptr;
    throw_if_failed(ingot_context_create(model.handle(), &options.known, &context));
    const int count = ingot_context_thread_count(context);
    ingot_context_release(context);
    return count;
  };
  CHECK(threads(offsetof(IngotContextOptions, threads)) == Context(model).thread_count());
  CHECK(threads(sizeof(options)) == 3);
  options.future = 1;
  CHECK_FAILS(threads(sizeof(options)), "too old");
  CHECK_FAILS(threads(0), "struct_size");
  CHECK_FAILS(Context(model, -1), "given -1");
}

}  // namespace ingot::testing
