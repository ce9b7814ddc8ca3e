// Tells a real GPU from an emulated one, whose times mean nothing.
#pragma once

#include <dlfcn.h>

#include <cstdio>
#include <memory>
#include <optional>
#include <string>

namespace bench {

/// The name of the first GPU, from the driver that this process loads. Empty if there is none.
inline std::string name_from_driver() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) return "";
  const auto start = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  const auto get_device = reinterpret_cast<int (*)(int*, int)>(dlsym(driver, "cuDeviceGet"));
  const auto get_name = reinterpret_cast<int (*)(char*, int, int)>(dlsym(driver, "cuDeviceGetName"));
  int device = 0;
  char name[256] = "";
  if (!start || !get_device || !get_name || start(0) != 0 || get_device(&device, 0) != 0) return "";
  return get_name(name, sizeof name, device) == 0 ? name : "";
}

/// The first GPU's name and driver version, if nvidia-smi knows it too. That asks the kernel and not libcuda, so it
/// does not know a stand-in, even on a machine that has a card.
inline std::optional<std::string> real_card() {
  const std::string name = name_from_driver();
  const std::unique_ptr<FILE, int (*)(FILE*)> cards(
      popen("nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null", "r"), pclose);
  for (char card[256], version[64]; cards && std::fscanf(cards.get(), " %255[^,\n], %63s", card, version) == 2;) {
    // A slice of a card has the card's name, and then its own.
    if (name.starts_with(card)) return name + ", driver " + version;
  }
  return std::nullopt;
}

}  // namespace bench
