#include <astern/distributed.h>

#include <iostream>

int main() { std::cout << (astern::distributed::is_initialized() ? "a group" : "no group") << '\n'; }
