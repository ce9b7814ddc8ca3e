#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include <string>
#include <string_view>
#include <utility>

#include "test/support/device.h"

namespace {

const char* device_name = "cpu";
int sample = 1;

}  // namespace

astern::Device astern::test::chosen_device() { return device_name; }
int astern::test::rows_per_sample() { return sample; }

int main(int argc, char** argv) {
  const auto take_option = [&](std::string_view name) -> const char* {
    if (argc < 3 || argv[1] != name) return nullptr;
    const char* value = std::exchange(argv[2], argv[0]);
    argc -= 2, argv += 2;
    return value;
  };
  if (const char* name = take_option("--device")) device_name = name;
  if (const char* count = take_option("--sample")) sample = std::stoi(count);
  return Catch::Session().run(argc, argv);
}
