// Runs one operation as a kernel of its own. Every eager op comes this way, so nothing here needs the heap.
#include "compiler/runtime/transfer.h"
#include "dispatch/perform.h"
#include "kernels/profiling.h"

namespace astern::dispatch {
namespace {

using namespace compiler;

kernels::Buffer buffer_of(const ArrayRegion& part, Device device) {
  const Storage& storage = *part.array->storage();
  if (storage.is_fake()) fail_on_escaped_fake();
  const int64_t element_size = part.array->element_size();
  return {static_cast<char*>(storage.data()) + part.region.offset * element_size,
          storage.bytes() / element_size - part.region.offset, storage.device().is_cpu() && !device.is_cpu()};
}

template <class Work>
void launch(const Work& work, ArrayRef<kernels::Buffer> buffers, Device device) {
  kernels::profiled([&] { kernels::native_backend(device).run(work, buffers); },
                    [&] { return kernels::summarize(work); });
}

void run_loops(const Operation& operation, ArrayRegions operands, const ArrayRegion& result) {
  const Device device = result.array->device();
  kernels::LoopNest nest;
  nest.extents = operation.extents;
  nest.reduced = operation.reduced();
  SmallVector<kernels::Buffer, 4> buffers;
  const auto open = [&](const ArrayRegion& part) {
    buffers.push_back(buffer_of(part, device));
    return nest.add_access(part.region.strides);
  };

  SmallVector<int16_t, 3> args;
  int16_t access = -1;
  for (size_t i = 0; i < operands.size(); ++i) {
    access = open(operands[i]);
    if (operation.loads(i)) args.push_back(emit_load(nest, operands[i].array->dtype(), access));
  }
  if (const auto* positions = operation.as<kind::Positions>()) {
    buffers.push_back({});
    access = nest.add_access(positions->steps);
  }
  if (operation.is<kind::Scatter>()) {
    emit(nest, operation, args, open(result));
  } else {
    const int16_t value = emit(nest, operation, args, access);
    emit_store(nest, value, open(result));
  }
  launch(nest, buffers, device);
}

void run_call(const Operation& operation, ArrayRegions operands, ArrayRegions results) {
  const ArrayRegion& result = results[0];
  const Device device = result.array->device();
  SmallVector<const Region*, 3> regions, written;
  SmallVector<kernels::Buffer, 4> buffers;
  for (const ArrayRegion& operand : operands) {
    regions.push_back(&operand.region);
    buffers.push_back(buffer_of(operand, device));
  }
  for (const ArrayRegion& each : results) {
    written.push_back(&each.region);
    buffers.push_back(buffer_of(each, device));
  }
  if (!operation.is<kind::Transfer>()) return launch(as_library_call(operation, regions, written), buffers, device);
  const TransferKernel transfer(operands[0].array->device(), device,
                                operation.extents[0] * result.array->element_size());
  kernels::profiled([&] { transfer.run(buffers); }, [&] { return kernels::summarize(as_copy(operation)); });
}

}  // namespace

void run_now(const Operation& operation, ArrayRegions operands, ArrayRegions results) {
  operation.is_library_call() ? run_call(operation, operands, results) : run_loops(operation, operands, results[0]);
}

}  // namespace astern::dispatch
