#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include <string_view>

#include "test/support/device.h"

namespace {

const char* device_name = "cpu";

}  // namespace

astern::Device astern::test::chosen_device() { return device_name; }

int main(int argc, char** argv) {
  if (argc > 2 && argv[1] == std::string_view("--device")) {
    device_name = argv[2];
    argv[2] = argv[0];
    return Catch::Session().run(argc - 2, argv + 2);
  }
  return Catch::Session().run(argc, argv);
}
