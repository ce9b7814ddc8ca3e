#pragma once

#include <unistd.h>

#include <fstream>

namespace bench {

inline double resident_mebibytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize() / (1 << 20);
}

}  // namespace bench
