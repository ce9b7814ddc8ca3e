#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <cctype>
#include <cerrno>
#include <optional>
#include <sstream>

#include "test/cuda/emulator/compilers.h"
#include "test/cuda/emulator/prelude.h"
#include "test/cuda/emulator/temporary_file.h"

namespace emulator {
namespace {

constexpr const char* kCodeOptions =
    "-x c++ -c -pipe -w -nostdinc -Og -fPIC -fno-plt -fvisibility=hidden -fno-exceptions -fno-rtti "
    "-fno-asynchronous-unwind-tables -fno-threadsafe-statics -fno-stack-protector -ffp-contract=off -fno-math-errno "
    "-fno-strict-aliasing -ftrivial-auto-var-init=pattern "
    // Each access becomes a call to accesses.cpp, and each static variable is described to kernel.cpp.
    "-fsanitize=kernel-address,alignment -fno-sanitize-recover=alignment --param=asan-globals=1 "
    "--param=asan-stack=0 --param=asan-instrumentation-with-call-threshold=0";

// Without a segment that is made read-only, each kernel takes fewer of the mappings that Linux allows a process.
constexpr const char* kLinkOptions =
    "-shared -z norelro -z noexecstack --wrap=memcpy --wrap=memset --wrap=__asan_register_globals "
    "--wrap=__asan_unregister_globals --wrap=__asan_handle_no_return --wrap=__ubsan_handle_type_mismatch_v1_abort";

using Command = std::vector<std::string>;

Command command_of(const char* program, const char* options) {
  Command command = {program};
  std::istringstream words(options);
  for (std::string word; words >> word;) command.push_back(word);
  return command;
}

bool run(Command command, const TemporaryFile& log) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.path().c_str(), O_WRONLY | O_APPEND, 0);
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) misuse("cannot start %s", words[0]);
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

// Names become string literals, and what a name holds is up to the caller.
std::string quoted(std::string name) {
  for (char& letter : name) {
    if (letter == '"' || letter == '\\' || std::iscntrl(static_cast<unsigned char>(letter))) letter = ' ';
  }
  return '"' + name + '"';
}

// The one change to the text: the parameter becomes a reference, which is what __grid_constant__ means. Otherwise
// each thread would copy it.
std::optional<std::string> text_for_host(const Source& source, int parameter_bytes) {
  constexpr std::string_view kMarker = "__grid_constant__ ";
  const size_t marker = source.text.rfind(kMarker);
  if (marker == std::string::npos) return std::nullopt;
  const size_t type_start = marker + kMarker.size();
  const size_t type_end = source.text.find_last_of(' ', source.text.find(')', marker));
  if (type_end <= type_start) return std::nullopt;
  const std::string type = source.text.substr(type_start, type_end - type_start);
  const std::string name = quoted(source.name);
  std::string text = "#define EMULATOR_NAME " + name + "\n#line 1 \"prelude\"" + std::string(kPrelude);
  // GCC describes the static variables of a template or an inline function only if no other file can share them.
  text += "namespace {\n#line 1 " + name + "\n";
  text += source.text.substr(0, marker) + type + "&" + source.text.substr(type_end);
  text += "\nstatic_assert(sizeof(" + type + ") == " + std::to_string(parameter_bytes);
  return text + ", \"the parameter has another size on the device\");\n}\n";
}

Command compile_command(const std::vector<std::string>& options, int architecture) {
  Command command = command_of(EMULATOR_COMPILER, kCodeOptions);
  command.insert(command.end(),
                 {"-std=c++17", "-D__CUDACC_RTC__", "-D__CUDA_ARCH__=" + std::to_string(architecture * 10)});
#ifdef __x86_64__
  if (__builtin_cpu_supports("fma")) command.emplace_back("-mfma");
#endif
  for (const std::string& option : options) {
    if (option.starts_with("-D") || option.starts_with("-std=")) command.push_back(option);
    if (option.starts_with("--std=")) command.push_back(option.substr(1));
    if (option.starts_with("--define-macro=")) command.push_back("-D" + option.substr(option.find('=') + 1));
  }
  return command;
}

Command link_command() {
  Command command = command_of(EMULATOR_LINKER, kLinkOptions);
  for (const std::string bytes : {"1", "2", "4", "8", "16", "N"}) {
    command.insert(command.end(),
                   {"--wrap=__asan_load" + bytes + "_noabort", "--wrap=__asan_store" + bytes + "_noabort"});
  }
  // The driver defines what kernels call, and brings the maths library with it.
  Dl_info driver;
  dladdr(reinterpret_cast<void*>(&misuse), &driver);
  command.emplace_back(driver.dli_fname);
  return command;
}

}  // namespace

Compiled compile_for_host(const Source& source, const std::vector<std::string>& options, int architecture,
                          int parameter_bytes) {
  const std::optional<std::string> text = text_for_host(source, parameter_bytes);
  if (!text)
    return {NVRTC_ERROR_COMPILATION, "the emulator needs a parameter like `const __grid_constant__ Type name`"};
  const TemporaryFile input(*text), object, library, log;
  Command compile = compile_command(options, architecture), link = link_command();
  compile.insert(compile.end(), {input.path(), "-o", object.path()});
  link.insert(link.end(), {object.path(), "-o", library.path()});
  if (run(compile, log) && run(link, log)) return {NVRTC_SUCCESS, {}, library.read()};
  return {NVRTC_ERROR_COMPILATION, "for the host (does the emulator's prelude.h lack an intrinsic?):\n" + log.read()};
}

}  // namespace emulator
