#include "engine/autocast.h"

#include <unordered_map>

#include "core/check.h"
#include "dispatch/recorder.h"

namespace astern {
namespace {

using engine::thread_state;

struct NarrowCopies {
  struct Entry {
    Tensor source;  // It keeps its address from being used again.
    Array seen;     // The source's data when it was copied.
    int64_t writes;
    Array copy;
  };

  std::unordered_map<const TensorImpl*, Entry> by_source;
  bool is_enabled = true;
  int nesting = 0;
};

NarrowCopies& copies() { return per_thread<NarrowCopies>(); }

detail::AutocastModes::OfDevice& modes_of(DeviceType device) {
  if (device != kCPU && device != kCUDA) fail("autocast: there are no tensors on {}", Device(device));
  return device == kCPU ? thread_state().autocast.cpu : thread_state().autocast.gpu;
}

Dtype checked(Dtype dtype) {
  if (!is_narrow(dtype)) fail("autocast: the dtype must be bfloat16 or float16, not {}", dtype);
  return dtype;
}

// A trace and a checkpoint must each see the conversion, and exposed memory may change unseen.
bool can_cache(const Tensor& x) {
  return copies().is_enabled && x.requires_grad() && x.is_leaf() && !x.is_view() && !x.is_inference() &&
         dispatch::Recorder::active() == nullptr && thread_state().random == nullptr && !thread_state().inference &&
         !engine::array_of(x).storage()->is_exposed();
}

}  // namespace

Tensor engine::narrow_copy(const Tensor& x, Dtype dtype) {
  if (x.dtype() == dtype || !can_cache(x)) return x.to(dtype);
  auto& [source, seen, writes, copy] = copies().by_source[x.unsafeGetTensorImpl()];
  const Array& data = array_of(x);
  const bool is_current = copy.defined() && copy.dtype() == dtype && seen.storage() == data.storage() &&
                          seen.layout() == data.layout() && writes == data.storage()->writes();
  // Each use gets a node of its own, so that their gradients are summed in the parameter's dtype.
  if (is_current) return as_conversion_of(x, copy);
  const Tensor converted = x.to(dtype);
  copy = array_of(converted);
  source = x;
  seen = data;
  writes = data.storage()->writes();
  return converted;
}

namespace autocast {

bool is_autocast_enabled(DeviceType device) { return modes_of(device).is_enabled; }
void set_autocast_enabled(DeviceType device, bool enabled) { modes_of(device).is_enabled = enabled; }
Dtype get_autocast_dtype(DeviceType device) { return modes_of(device).dtype; }
void set_autocast_dtype(DeviceType device, Dtype dtype) { modes_of(device).dtype = checked(dtype); }

bool is_autocast_cache_enabled() { return copies().is_enabled; }
void set_autocast_cache_enabled(bool enabled) { copies().is_enabled = enabled; }
void clear_cache() { copies().by_source.clear(); }

int increment_nesting() { return ++copies().nesting; }
int decrement_nesting() { return --copies().nesting; }

}  // namespace autocast

Autocast::Autocast(Dtype dtype, bool enabled) : Autocast(kCPU, dtype, enabled) { modes_of(kCUDA) = modes_of(kCPU); }

Autocast::Autocast(DeviceType device, Dtype dtype, bool enabled) : before_(thread_state().autocast) {
  modes_of(device) = {enabled, checked(dtype)};
  autocast::increment_nesting();
}

Autocast::~Autocast() {
  thread_state().autocast = before_;
  if (autocast::decrement_nesting() == 0) autocast::clear_cache();
}

}  // namespace astern
