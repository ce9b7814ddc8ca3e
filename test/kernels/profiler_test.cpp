#include <nlohmann/json.hpp>

#include "astern/astern.h"
#include "test/support/folder.h"

namespace astern::test {
namespace {

nlohmann::json events_of(const Profiler& profiler) {
  const Folder folder;
  profiler.write_chrome_trace(folder.path);
  return nlohmann::json::parse(bytes_of(folder.path))["traceEvents"];
}

TEST_CASE("A profiler gives the bytes and the arithmetic of each launch, eager or compiled") {
  const Tensor a = ones({8, 4}), b = ones({4, 2}), bias = ones({2});
  const auto fused = compile([](const Tensor& x, const Tensor& y) { return (x + y).exp().sum(); }, {.frozen = true});
  const Profiler profiler;
  fused(a.mm(b), bias);

  const nlohmann::json events = events_of(profiler);
  REQUIRE(events.size() == 2);
  CHECK(events[0]["name"] == "float32 [8, 4] by [4, 2]: matmul");
  CHECK(events[0]["args"] ==
        nlohmann::json{{"bytes", 4 * (32 + 8 + 16)}, {"flops", 2 * 8 * 4 * 2}, {"threads", 1}, {"barriers", 0}});
  CHECK(events[1]["name"] == "float32 [8, 2]: add exp sum");
  CHECK(events[1]["args"] ==
        nlohmann::json{{"bytes", 4 * (16 + 2 + 1)}, {"flops", 3 * 16}, {"threads", 1}, {"barriers", 0}});
  CHECK(events[1]["ts"] > events[0]["ts"]);
}

TEST_CASE("A profiler's table adds up the launches of one kernel, from its own lifetime only") {
  const Tensor x = ones({100});
  const Profiler outer;
  x.neg();
  {
    const Profiler inner;
    CHECK(events_of(inner).empty());
    x.neg();
    CHECK(events_of(inner).size() == 1);
  }
  x.neg();
  std::istringstream table(outer.table());
  std::string header, share, name;
  double calls = 0, milliseconds = 0, bytes = 0;
  std::getline(table, header) >> calls >> milliseconds >> share >> bytes;
  std::getline(table, name);
  CHECK_CONTAINS(header, "GFLOP/s");
  CHECK(calls == 3);
  CHECK(share == "100.0%");
  CHECK(bytes == 3 * 800);
  CHECK_CONTAINS(name, "float32 [100]: neg");
}

TEST_CASE("A trace that cannot be written is an error that names the file") {
  const Folder folder;
  CHECK_ERROR(Profiler().write_chrome_trace(folder.path + "/trace"), "/saved/trace: No such file");
}

}  // namespace
}  // namespace astern::test
