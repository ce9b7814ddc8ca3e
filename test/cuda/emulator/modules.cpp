// Loading modules and launching their kernels.
#include <charconv>
#include <cstring>

#include "test/cuda/emulator/entry.h"
#include "test/cuda/emulator/handles.h"
#include "test/cuda/emulator/kernel.h"
#include "test/cuda/emulator/streams.h"

namespace emulator {
namespace {

struct Module {
  static constexpr const char* kName = "module or function";
  int device;
  std::unique_ptr<const Kernel> kernel;  // Null once it is unloaded.
  CUfunction function = nullptr;
};
using Modules = Handles<CUmodule, Module>;
using Functions = Handles<CUfunction, Module>;

struct alignas(64) ParameterLine {
  char bytes[64];
};

bool is_image(const char* bytes) {
  return std::string_view(bytes, strnlen(bytes, sizeof ImageHeader::magic)) == ImageHeader::kMagic;
}

std::string image_in(std::string_view ptx) {
  const size_t comment = ptx.rfind(kImageInPtx);
  require(comment != ptx.npos, CUDA_ERROR_INVALID_IMAGE, "the image did not come from this emulator's NVRTC");
  std::string image;
  for (size_t i = comment + kImageInPtx.size(); i + 2 <= ptx.size(); i += 2) {
    unsigned char byte = 0;
    std::from_chars(&ptx[i], &ptx[i] + 2, byte, 16);
    image.push_back(static_cast<char>(byte));
  }
  require(image.size() > sizeof(ImageHeader) && is_image(image.c_str()), CUDA_ERROR_INVALID_PTX, "the PTX is damaged");
  return image;
}

std::unique_ptr<const Kernel> load(const char* image, bool from_ptx, int architecture) {
  ImageHeader header;
  std::memcpy(&header, image, sizeof header);
  // A cubin runs on later devices of its own major version, and PTX on all later devices.
  require(header.architecture <= architecture && (from_ptx || header.architecture / 10 == architecture / 10),
          from_ptx ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_NO_BINARY_FOR_GPU, "it was compiled for another architecture");
  const std::string_view object(image + sizeof header, header.object_bytes);
  require(checksum_of(object) == header.checksum, CUDA_ERROR_INVALID_IMAGE, "the image is damaged");
  return std::make_unique<const Kernel>(header, object);
}

template <class Handle>
std::shared_ptr<Module> own_module(Handle handle) {
  require(handle != nullptr, CUDA_ERROR_INVALID_HANDLE, "the handle is null");
  auto module = Handles<Handle, Module>::get(handle);
  require(module->device == context(), CUDA_ERROR_INVALID_HANDLE, "the module belongs to another context");
  return module;
}

int attribute_of(const Kernel& kernel, CUfunction_attribute attribute) {
  const int shared = static_cast<int>(kernel.shared_bytes());
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kernel.header.most_threads;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return shared;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return kMostSharedBytes - shared;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return kernel.header.architecture;
    // The host's code says nothing about these, so they are only plausible.
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return 32;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return 0;
    default: misuse("cuFuncGetAttribute: attribute %d is not emulated", attribute);
  }
}

void require_within_limits(const Kernel& kernel, Dim3 grid, Dim3 block, size_t dynamic_shared) {
  constexpr CUresult kInvalid = CUDA_ERROR_INVALID_VALUE;
  require(grid.fits(kLargestGrid), kInvalid, "the grid is too large");
  require(block.fits(kLargestBlock) && block.volume() <= kMostThreads, kInvalid, "the block is too large");
  require(grid.volume() > 0 && block.volume() > 0, kInvalid, "the grid or the block is empty");
  require(static_cast<int>(block.volume()) <= kernel.header.most_threads, kInvalid,
          "the block exceeds __launch_bounds__");
  require(kernel.shared_bytes() + dynamic_shared <= kMostSharedBytes, kInvalid, "there is too much shared memory");
  require(kernel.header.parameter_bytes <= kMostParameterBytes, kInvalid, "the parameter is too large");
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return driver_call(__func__, [&] {
    const int device = context();
    require_safe_during_capture();
    require(handle && image, CUDA_ERROR_INVALID_VALUE, "the image or the pointer for the result is null");
    const auto* bytes = static_cast<const char*>(image);
    const bool ptx = !is_image(bytes);
    const auto module = std::make_shared<Module>(
        Module{device, load(ptx ? image_in(bytes).data() : bytes, ptx, architecture_of(device))});
    module->function = Functions::add(module);
    *handle = Modules::add(module);
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return driver_call(__func__, [&] {
    const auto module = own_module(handle);
    require_safe_during_capture();
    Modules::remove(handle);
    Functions::remove(module->function);
    module->kernel = nullptr;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  return driver_call(__func__, [&] {
    const auto module = own_module(handle);
    require(name != nullptr, CUDA_ERROR_INVALID_VALUE, "the name is null");
    require(std::strcmp(name, module->kernel->header.kernel) == 0, CUDA_ERROR_NOT_FOUND, "there is no such kernel");
    output(function) = module->function;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return driver_call(__func__, [&] { output(value) = attribute_of(*own_module(function)->kernel, attribute); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned dynamic_shared, CUstream handle, void** parameters,
                        void** extra) {
  return driver_call(__func__, [&] {
    const auto module = own_module(function);
    const StreamPointer stream = own_stream(handle);
    const Dim3 grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    require_within_limits(*module->kernel, grid, block, dynamic_shared);
    if (extra) misuse("cuLaunchKernel: `extra` is not emulated");
    require(parameters && parameters[0], CUDA_ERROR_INVALID_VALUE, "the kernel's parameter is missing");
    const size_t bytes = module->kernel->header.parameter_bytes;
    std::vector<ParameterLine> copy(bytes / sizeof(ParameterLine) + 1);
    std::memcpy(copy.data(), parameters[0], bytes);
    submit(stream, [module, grid, block, bytes, copy = std::move(copy)] {
      // Nothing promises that cuModuleUnload waits.
      if (!module->kernel) misuse("a module was unloaded while a stream or a graph still had to run its kernel");
      run_grid(*module->kernel, module->device, grid, block, {reinterpret_cast<uintptr_t>(copy.data()), bytes});
    });
    if (!stream->capture) ++counts.kernel_launches;
  });
}

}  // extern "C"
}  // namespace emulator
