// Runs one operation as a kernel of its own. Every eager op comes this way, so nothing here needs the heap.
#include "compiler/perform.h"
#include "compiler/transfer.h"
#include "kernels/profiling.h"

namespace astern::compiler {
namespace {

kernels::Buffer buffer_of(const Window& window, Device device) {
  const Storage& storage = *window.array->storage();
  if (storage.is_fake()) fail_on_escaped_fake();
  const int64_t element_size = window.array->element_size();
  return {static_cast<char*>(storage.data()) + window.region.offset * element_size,
          storage.bytes() / element_size - window.region.offset, storage.device().is_cpu() && !device.is_cpu()};
}

template <class Work>
void launch(const Work& work, ArrayRef<kernels::Buffer> buffers, Device device) {
  kernels::profiled([&] { kernels::native_backend(device).run(work, buffers); },
                    [&] { return kernels::summarize(work); });
}

void run_loops(const Operation& operation, ArrayRef<Window> operands, const Window& result) {
  const Device device = result.array->device();
  kernels::LoopNest nest;
  nest.extents = operation.extents;
  nest.reduced = operation.reduced;
  SmallVector<kernels::Buffer, 4> buffers;
  const auto open = [&](const Window& window) {
    buffers.push_back(buffer_of(window, device));
    return nest.add_access(window.region.strides);
  };

  SmallVector<int16_t, 3> args;
  int16_t access = -1;
  for (size_t i = 0; i < operands.size(); ++i) {
    access = open(operands[i]);
    if (operation.loads(i)) args.push_back(emit_load(nest, operands[i].array->dtype(), access));
  }
  if (operation.kind == Kind::kPositions) {
    buffers.push_back({});
    access = nest.add_access(operation.steps);
  }
  if (operation.is_scatter()) {
    emit(nest, operation, args, open(result));
  } else {
    const int16_t value = emit(nest, operation, args, access);
    emit_store(nest, value, open(result));
  }
  launch(nest, buffers, device);
}

void run_call(const Operation& operation, ArrayRef<Window> operands, const Window& result) {
  const Device device = result.array->device();
  SmallVector<const Region*, 3> regions;
  SmallVector<kernels::Buffer, 4> buffers;
  for (const Window& operand : operands) {
    regions.push_back(&operand.region);
    buffers.push_back(buffer_of(operand, device));
  }
  buffers.push_back(buffer_of(result, device));
  if (operation.kind != Kind::kTransfer) return launch(as_library_call(operation, regions), buffers, device);
  const TransferKernel transfer(operands[0].array->device(), device,
                                operation.extents[0] * result.array->element_size());
  kernels::profiled([&] { transfer.run(buffers); }, [&] { return kernels::summarize(as_copy(operation)); });
}

}  // namespace

void run_now(const Operation& operation, ArrayRef<Window> operands, const Window& result) {
  operation.is_library_call() ? run_call(operation, operands, result) : run_loops(operation, operands, result);
}

}  // namespace astern::compiler
