// libFuzzer's way in to the target that FUZZ_TARGET names.
#include <cstdint>
#include <fstream>

#include "test/trust/fuzz/targets.h"

namespace {

const astern::fuzz::Target& target = astern::fuzz::FUZZ_TARGET;

}  // namespace

// The last argument is the corpus.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  int number = 0;
  for (const std::string& seed : target.seeds()) {
    std::ofstream(std::string((*argv)[*argc - 1]) + "/seed-" + std::to_string(number++), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
