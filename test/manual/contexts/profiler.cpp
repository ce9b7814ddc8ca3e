#include <astern/astern.h>

#include <fstream>
#include <iostream>
#include <sstream>

int main() {
  const astern::Tensor x = astern::ones({8, 4}), y = astern::ones({4, 2});
  const auto step = [](const astern::Tensor& a, const astern::Tensor& b) { a.mm(b).tanh(); };
  // Times differ from run to run, so the table is not printed.
  std::ostringstream table;
  std::streambuf* const console = std::cout.rdbuf(table.rdbuf());
#include "snippet_1.inc"
  std::cout.rdbuf(console);
  ASTERN_CHECK(table.str().find("tanh") != std::string::npos, table.str());
  ASTERN_CHECK(std::ifstream("step.json").good());
}
