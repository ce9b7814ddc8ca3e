#include "test/support/catch.h"
#include "test/trust/fuzz/targets.h"

namespace astern::fuzz {
namespace {

TEST_CASE("each parser takes its seeds, refuses them cut short, and survives a change to any byte") {
  const Target* target = GENERATE(&cache_entry, &idx, &pickle, &safetensors);
  for (const std::string& seed : target->seeds()) {
    CHECK(target->run(seed));
    for (size_t i = 0; i < seed.size(); ++i) {
      CAPTURE(seed, i);
      CHECK_FALSE(target->run(seed.substr(0, i)));
      for (const int bits : {0x01, 0x20, 0x80}) {
        std::string changed = seed;
        changed[i] = static_cast<char>(changed[i] ^ bits);
        CHECK_NOTHROW(target->run(changed));
      }
    }
  }
}

}  // namespace
}  // namespace astern::fuzz
