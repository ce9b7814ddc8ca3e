#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <exception>

namespace astern::test {

/// Runs `work` in a process of its own, and gives the small number that it returns. An exception that escapes gives
/// 100, and a signal its own number, negated.
template <class Work>
int in_child(const Work& work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    int status = 100;
    alarm(300);
    try {
      status = work();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
    }
    std::exit(status);  // Not `_exit`, so that LeakSanitizer has its say.
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

}  // namespace astern::test
