// What the tuner is built on: child processes, the statistics of a race, and the file of records.
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/temporary.hpp"
#include "compiler/support/unicode.hpp"
#include "compiler/tune/child.hpp"
#include "compiler/tune/race.hpp"
#include "compiler/tune/records.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot::tune {
namespace {

bool always() { return true; }

TEST_CASE("child: gives back more than a pipe holds") {
  const std::string text(1 << 20, '\xff');
  const ChildResult result = run_in_child([&] { return std::string(text); }, always);
  CHECK(result.end == ChildResult::End::done);
  CHECK((result.text == text));
}

TEST_CASE("child: a signal or an exit is a crash") {
  const ChildResult killed = run_in_child([] { return std::to_string(std::raise(SIGKILL)); }, always);
  CHECK(killed.end == ChildResult::End::crashed);
  CHECK(killed.text == "Killed");
  CHECK(run_in_child([]() -> std::string { _exit(3); }, always).text == "exit code 3");
}

TEST_CASE("child: one that hangs is stopped") {
  int questions = 0;
  const ChildResult result =
      run_in_child([] { return std::to_string(pause()); }, [&] { return ++questions < 2; });
  CHECK(result.end == ChildResult::End::stopped);
}

TEST_CASE("race: drift and an outlier cancel, and a gain within the noise is not real") {
  const Gain steady = gain_of({10, 20, 30, 10, 20, 30}, {5, 10, 15, 50, 10, 15});
  CHECK(steady.log_speedup == doctest::Approx(std::log(2)));
  CHECK(steady.is_real());
  const Gain noisy = gain_of({10, 10, 10, 10, 10, 10}, {8, 11, 9, 12, 7, 10});
  CHECK(noisy.log_speedup > 0);
  CHECK(!noisy.is_real());
  CHECK(!noisy.is_real_loss());
}

const std::string good_line = R"({"version":1,"kind":"best","target":"t","key":"k","settings":{"rows":4}})";

RecordFile read_text(const std::string& text) {
  const TemporaryFolder folder;
  return read_records(folder.write("records", text));
}

TEST_CASE("records: are read as they were written, also after a torn line") {
  const TemporaryFolder folder;
  const std::string path = folder.write("records", good_line.substr(0, 30));
  const Settings settings{{"rows", "4"}, {"tile", "6x16"}};
  RecordLog(OutputFiles().claim(path, records_kind))
      .append({{Record::Kind::dropped, "t", "a \"key\"\n", settings, 1, "w", "why"}});
  const RecordFile file = read_records(path);
  CHECK(file.warnings == std::vector{path + ":1: the line is torn, and was skipped"});
  REQUIRE(file.records.size() == 1);
  CHECK(file.records[0].key == "a \"key\"\n");
  CHECK(file.records[0].settings == settings);
  CHECK(file.records[0].reason == "why");
}

TEST_CASE("records: a line may be torn anywhere, and a power cut may pad it with zeros") {
  for (size_t length = 1; length < good_line.size(); ++length) {
    const RecordFile file =
        read_text(good_line + "\n" + good_line.substr(0, length) + std::string(length % 2, '\0'));
    CHECK(file.records.size() == 1);
    CHECK(file.warnings.size() == 1);
  }
}

TEST_CASE(
    "records: an editor's marks, and a later release's fields, are passed over, and an unknown kind is "
    "reported") {
  const RecordFile file =
      read_text("\xef\xbb\xbf" + good_line + "\r\n\r\n" + R"({"version":1,"kind":"later"})" + "\n" +
                R"({"later":[],)" + good_line.substr(1));
  CHECK(file.records.size() == 2);
  REQUIRE(file.warnings.size() == 1);
  CHECK(file.warnings[0].find(R"(records:3: 1 record of the unknown kind "later")") != std::string::npos);
}

TEST_CASE("records: a file in UTF-16 stays so, wherever its last line is torn") {
  const TemporaryFolder folder;
  for (const std::string mark : {"\xff\xfe", "\xfe\xff"}) {
    const std::string line = encode_text(good_line + "\n", mark);
    for (const size_t torn_bytes : {0, 40, 41}) {
      const std::string path = folder.write("records", mark + line + line.substr(0, torn_bytes));
      RecordLog(OutputFiles().claim(path, records_kind)).append({{.target = "t", .key = "gr\u00f6\u00dfe"}});
      const RecordFile file = read_records(path);
      CHECK(file.warnings.size() == (torn_bytes == 0 ? 0 : 1));
      REQUIRE(file.records.size() == 2);
      CHECK(file.records[1].key == "gr\u00f6\u00dfe");
    }
  }
}

TEST_CASE("records: anything else is refused, with its line") {
  for (const std::string line :
       {"text", "{\\rtf1", "[]", "{}", R"({"version":1,})", "{\"version\":1e999", R"({"version":1})",
        R"({"version":"1"})", R"({"version":1,"kind":"best","target":"t","key":"k","settings":{"rows":1.5}})",
        R"({"version":1,"kind":"trial","target":"t","key":"k","settings":{},"speedup":0})"}) {
    CAPTURE(line);
    CHECK_THROWS_WITH_AS(read_text(good_line + "\n" + line), doctest::Contains("records:2: "), Error);
  }
}

}  // namespace
}  // namespace ingot::tune
