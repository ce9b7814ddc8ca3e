// The stand-in for NVRTC. The real one judges each source, and the host's compiler makes the code that will run.
#include <nvrtc.h>

#include <cstdlib>
#include <cstring>
#include <optional>

#include "test/cuda/emulator/compilers.h"
#include "test/cuda/emulator/handles.h"
#include "test/cuda/emulator/image.h"
#include "test/cuda/emulator/launch_limits.h"
#include "test/cuda/emulator/refusal.h"

namespace emulator {
namespace {

struct Program {
  static constexpr const char* kName = "NVRTC program";
  Source source;
  std::string log = {}, ptx = {}, cubin = {};
};
using Programs = Handles<nvrtcProgram, Program>;

struct Target {
  int architecture = 75;  // NVRTC's default is compute_75.
  bool has_cubin = false;
};

// Takes the options that choose the target out of the list.
Target take_target(std::vector<std::string>& options) {
  Target target;
  for (size_t i = 0; i < options.size();) {
    if (!options[i].starts_with("-arch") && !options[i].starts_with("--gpu-architecture")) {
      ++i;
      continue;
    }
    const size_t words = options[i].find('=') == std::string::npos && i + 1 < options.size() ? 2 : 1;
    const std::string& last = options[i + words - 1];
    target = {std::atoi(last.c_str() + (last.find('_') + 1)), last.find("sm_") != std::string::npos};
    options.erase(options.begin() + i, options.begin() + i + words);
  }
  return target;
}

// The kernel's name, parameter and launch bounds are read from the PTX, so they are what a device would see.
std::optional<ImageHeader> header_of(const std::string& ptx) {
  constexpr std::string_view kEntry = ".entry ", kBounds = ".maxntid ";
  const size_t entry = ptx.find(kEntry), none = std::string::npos;
  if (entry == none || entry != ptx.rfind(kEntry)) return std::nullopt;
  const size_t name = entry + kEntry.size();
  const std::string signature = ptx.substr(name, ptx.find('{', entry) - name);
  const size_t name_end = signature.find('('), size = signature.find('['), bounds = signature.find(kBounds);
  if (name_end >= sizeof ImageHeader::kernel || size == none || signature.find(".param") != signature.rfind(".param")) {
    return std::nullopt;
  }
  ImageHeader header = {};
  ImageHeader::kMagic.copy(header.magic, sizeof header.magic);
  signature.copy(header.kernel, name_end);
  header.parameter_bytes = std::atoi(&signature[size + 1]);
  header.most_threads = bounds == none ? kMostThreads : std::atoi(&signature[bounds + kBounds.size()]);
  return header;
}

std::string hexadecimal(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  return text;
}

void compile(Program& program, std::vector<std::string> options) {
  program = {program.source};
  const auto code_of = [&](Compiled compiled) {
    program.log += compiled.log;
    if (compiled.status != NVRTC_SUCCESS) refuse(compiled.status);
    return std::move(compiled.code);
  };
  const Target target = take_target(options);
  std::string ptx = code_of(compile_for_device(program.source, options, target.architecture));
  for (const int architecture : {80, 90}) {
    if (architecture != target.architecture) code_of(compile_for_device(program.source, options, architecture));
  }
  std::optional<ImageHeader> header = header_of(ptx);
  if (!header) code_of({NVRTC_ERROR_COMPILATION, "the emulator needs one kernel, which takes one struct"});
  const std::string object =
      code_of(compile_for_host(program.source, options, target.architecture, header->parameter_bytes));
  header->object_bytes = object.size();
  header->checksum = checksum_of(object);
  header->architecture = target.architecture;
  const std::string image = std::string(reinterpret_cast<const char*>(&*header), sizeof *header) + object;
  program.ptx = ptx.append(kImageInPtx) + hexadecimal(image);
  if (target.has_cubin) program.cubin = image;
}

template <class Body>
nvrtcResult with_program(const char* function, nvrtcProgram handle, bool inputs_valid, const Body& body) {
  return status_of<nvrtcResult>(function, [&] {
    require(handle != nullptr, NVRTC_ERROR_INVALID_PROGRAM, "the program is null");
    require(inputs_valid, NVRTC_ERROR_INVALID_INPUT, "a pointer is null, or a count is negative");
    body(*Programs::get(handle));
  });
}

}  // namespace

extern "C" {

nvrtcResult nvrtcVersion(int* major, int* minor) { return REAL_NVRTC(nvrtcVersion)(major, minor); }
const char* nvrtcGetErrorString(nvrtcResult status) { return REAL_NVRTC(nvrtcGetErrorString)(status); }
nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return REAL_NVRTC(nvrtcGetNumSupportedArchs)(count); }
nvrtcResult nvrtcGetSupportedArchs(int* list) { return REAL_NVRTC(nvrtcGetSupportedArchs)(list); }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* handle, const char* text, const char* name, int header_count,
                               const char* const* /*headers*/, const char* const* /*header_names*/) {
  return status_of<nvrtcResult>(__func__, [&] {
    require(handle != nullptr, NVRTC_ERROR_INVALID_PROGRAM, "the pointer for the result is null");
    require(text && header_count >= 0, NVRTC_ERROR_INVALID_INPUT, "the source is null, or the count is negative");
    if (header_count > 0) misuse("nvrtcCreateProgram: headers are not emulated");
    *handle = Programs::add(std::make_shared<Program>(Program{{name && *name ? name : "default_program", text}}));
  });
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* handle) {
  return with_program(__func__, handle ? *handle : nullptr, true, [&](Program& /*program*/) {
    Programs::remove(*handle);
    *handle = nullptr;
  });
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int count, const char* const* options) {
  return with_program(__func__, handle, count == 0 || (count > 0 && options),
                      [&](Program& program) { compile(program, {options, options + count}); });
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram handle, size_t* size) {
  return with_program(__func__, handle, size, [&](Program& program) { *size = program.log.size() + 1; });
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram handle, char* log) {
  return with_program(__func__, handle, log, [&](Program& program) { std::strcpy(log, program.log.c_str()); });
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram handle, size_t* size) {
  return with_program(__func__, handle, size, [&](Program& program) { *size = program.ptx.size() + 1; });
}

nvrtcResult nvrtcGetPTX(nvrtcProgram handle, char* ptx) {
  return with_program(__func__, handle, ptx, [&](Program& program) { std::strcpy(ptx, program.ptx.c_str()); });
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram handle, size_t* size) {
  return with_program(__func__, handle, size, [&](Program& program) { *size = program.cubin.size(); });
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram handle, char* cubin) {
  return with_program(__func__, handle, cubin,
                      [&](Program& program) { program.cubin.copy(cubin, program.cubin.size()); });
}

}  // extern "C"
}  // namespace emulator
