// Tensors on a GPU: making, copying and mixing them, their memory, and a driver that fails.
#include <cuda.h>
#include <dlpack/dlpack.h>

#include <sstream>
#include <thread>

#include "core/cuda/driver.h"
#include "test/cuda/fixture.h"

namespace astern::test {
namespace {

TEST_CASE("a GPU with no index is the first, and one that is not there is an error") {
  CHECK(ones({2}, kCUDA).device() == kGpu);
  CHECK(ones({2}).cuda().is_cuda());
  CHECK(ones({2}, Device(kCPU, 0)).device() == kCPU);
  CHECK_ERROR(ones({2}, Device(kCUDA, cuda::device_count())), "ones: there is no device cuda:");
  CHECK_ERROR(cuda::synchronize(cuda::device_count()), "there is no device");
  CHECK_ERROR(cuda::synchronize(1 << 20), "is no device's index");
  CHECK_NOTHROW(cuda::synchronize());
}

TEST_CASE("every factory makes on a GPU what it makes on the CPU") {
  using Factory = Tensor (*)(TensorOptions);
  const Factory factories[] = {
      [](TensorOptions on) { return full({2, 3}, 2.5, on); },
      [](TensorOptions on) { return tensor({{1, 2}, {3, 4}}, on); },
      [](TensorOptions on) { return arange(1, 9, 2, on); },
      [](TensorOptions on) { return linspace(0, 1, 5, on); },
      [](TensorOptions on) { return logspace(0, 1, 5, 10, on); },
      [](TensorOptions on) { return eye(3, on); },
      [](TensorOptions on) { return zeros({0, 2}, on); },
      [](TensorOptions on) { return rand({70}, on); },
      [](TensorOptions on) { return randn({70}, on); },
      [](TensorOptions on) { return randint(9, {70}, on); },
      [](TensorOptions on) { return randperm(70, on); },
      [](TensorOptions on) { return ones_like(empty({3}, on)); },
      [](TensorOptions on) { return randn_like(empty({3}, on)); },
      [](TensorOptions on) { return empty({3}, on).new_full({2}, 7); },
      [](TensorOptions on) { return empty({9}, on).bernoulli_(0.5); },
      [](TensorOptions on) { return normal(ones({9}, on), 2); },
      [](TensorOptions on) { return dropout(ones({70}, on), 0.5, true); },
      [](TensorOptions on) { return multinomial(ones({2, 9}, on), 4); },
      [](TensorOptions on) { return multinomial(ones({2, 9}, on), 4, true); },
      [](TensorOptions on) { return eye(3, on).nonzero(); },
      [](TensorOptions on) { return tensor({1, 3, 1}, on).bincount(); },
      [](TensorOptions on) { return Tensor(arange(2, on).resize_({9})).slice(0, 0, 2); },
  };
  for (const Factory& factory : factories) {
    CAPTURE(&factory - factories);
    manual_seed(1);
    const Tensor expected = factory(kCPU);
    cuda::manual_seed(1);
    const Tensor made = factory(kCUDA);
    CHECK(made.device() == kGpu);
    CHECK_SAME(made.cpu(), expected, 1e-5);
  }
}

TEST_CASE("copies go both ways in any layout, and convert and broadcast on the way") {
  const Tensor whole = counting({4, 6});
  for (const Tensor& x : {whole, whole.t(), whole.slice(1, 1, 6, 2), whole[1].expand({2, 6}), whole[1][2]}) {
    const Tensor there = x.to(kGpu);
    CHECK(there.strides() == x.clone().strides());
    CHECK_SAME(there.cpu(), x);
    CHECK_SAME(x.to(kGpu, kInt32).to(kCPU, kFloat64), x);
    CHECK(there.to(kCUDA).is_same(there));
  }
  const Tensor target = zeros({3, 4}, kGpu);
  target.t().copy_(counting({3}));
  const Tensor back = zeros({3, 8}, kFloat64);
  back.slice(1, 0, 8, 4).copy_(target.slice(1, 2));
  CHECK_VALUES(back.sum(1), {2, 4, 6});
  CHECK(target[2][1].item<int>() == 3);
}

TEST_CASE("the host's memory may change as soon as a copy or an op has been given it") {
  const Tensor source = ones({3}, kFloat64), factor = reals(2);
  const Tensor result = source.to(kGpu) * factor;
  source.fill_(5);
  factor.fill_(5);
  CHECK_VALUES(result.cpu(), {2, 2, 2});
}

TEST_CASE("so may memory that the user has pinned") {
  const Tensor source = ones({1 << 12}, kFloat64);
  const cuda::OnGpu on(cuda::gpu_of(kGpu));
  const cuda::Library& library = cuda::driver().library;
  const auto pin = reinterpret_cast<decltype(&cuMemHostRegister)>(library.find("cuMemHostRegister_v2"));
  const auto unpin = reinterpret_cast<decltype(&cuMemHostUnregister)>(library.find("cuMemHostUnregister"));
  REQUIRE(pin(source.data_ptr(), source.nbytes(), 0) == CUDA_SUCCESS);
  const Tensor copy = source.to(kGpu);
  source.fill_(5);
  CHECK(copy.sum().item<int>() == 1 << 12);
  CHECK(unpin(source.data_ptr()) == CUDA_SUCCESS);
}

TEST_CASE("tensors on two devices do not mix, unless one is a number or an index on the CPU") {
  const Tensor here = counting({2, 2}), there = here.to(kGpu), rows = tensor({1, 0});
  constexpr const char* kComplaint = "expected all tensors to be on the same device";
  CHECK_ERROR(here + there, kComplaint);
  CHECK_ERROR(there.mm(here), kComplaint);
  CHECK_ERROR(here.mm(there), kComplaint);
  CHECK_ERROR(cat({here, there}), kComplaint);
  CHECK_ERROR(there.index_select(0, rows), kComplaint);
  CHECK_ERROR(here.index({rows.cuda()}), kComplaint);
  CHECK_ERROR(layer_norm(there, {2}, here[0], here[1]), kComplaint);
  CHECK_ERROR(reals(1).add_(there[0][0]), kComplaint);
  CHECK_ERROR(_foreach_add_({there}, {here}), kComplaint);
  CHECK_ERROR((there.accessor<double, 2>()), "the tensor is on cuda:0");
  CHECK_SAME(there.cpu(), here);

  CHECK_VALUES((here[1][1] - there).cpu(), {{3, 2}, {1, 0}});
  CHECK_VALUES(there.index({rows}).cpu(), {{3, 4}, {1, 2}});
  CHECK_VALUES(there.index({here > 2}).cpu(), {3, 4});
}

BACKWARD_TEST("a graph may span the CPU and GPUs, and each gradient ends on its leaf's device") {
  const Device last(kCUDA, static_cast<DeviceIndex>(cuda::device_count() - 1));
  const Tensor a = leaf({1, 2}), scale = leaf(3), b = reals({5, 7}).to(last).requires_grad_();
  const Tensor loss = (((a * a).to(kGpu) * scale).to(last) * b).cpu().sum();
  loss.backward();
  CHECK(b.grad().device() == last);
  CHECK_VALUES(a.grad(), {30, 84});
  CHECK_VALUES(scale.grad(), 33);
  CHECK_VALUES(b.grad().cpu(), {3, 12});
}

BACKWARD_TEST("a hook may not move a gradient to another device") {
  const Tensor x = reals({1, 2}).cuda().requires_grad_();
  x.register_hook([](const Tensor& grad) { return grad.cpu(); });
  CHECK_ERROR(x.sum().backward(), "has changed the device of a gradient");
}

BACKWARD_TEST("saved tensors can wait on the CPU") {
  const Tensor x = reals({1, 2}).cuda().requires_grad_();
  const auto square = [&](Device unpacked_on) {
    const autograd::graph::saved_tensors_hooks offload([](const Tensor& saved) { return saved.cpu(); },
                                                       [=](const Tensor& kept) { return kept.to(unpacked_on); });
    return (x * x).sum();
  };
  square(kGpu).backward();
  CHECK_VALUES(x.grad().cpu(), {2, 4});
  CHECK_ERROR(square(kCPU).backward(), "was float64 [2] on cuda:0");
}

TEST_CASE("a change of device is a miss that says so") {
  const CompiledAutograd compiled({.strict = true});
  cache::clear();
  for (const Device device : {Device(kCPU), kGpu}) ones({3}, device).requires_grad_().exp().sum().backward();
  CHECK_CONTAINS(cache::last_miss(), "on cuda:0");
  CHECK_CONTAINS(last_program()->to_string(), "on cuda:0");
}

TEST_CASE("a bad index on a GPU is an error at its op, and changes nothing") {
  const Tensor x = counting({3}).cuda();
  CHECK_ERROR(x.index_fill_(0, tensor({0, 3}, kGpu), 9), "index 3 is out of range");
  CHECK_ERROR(floor_divide(ones({2}, dtype(kInt64).device(kGpu)), 0), "division by zero");
  CHECK_VALUES(x.cpu(), {1, 2, 3});
}

TEST_CASE("gradcheck, printing, files and DLPack take tensors on a GPU") {
  const Tensor x = counting({2}).cuda().requires_grad_();
  CHECK(autograd::gradcheck([](const Tensors& in) { return Tensors{in[0].sin()}; }, {x}));
  std::stringstream text, file;
  text << x;
  CHECK_CONTAINS(text.str(), "2\n[ CUDADoubleType{2} ]");

  Tensor loaded;
  save(x, file);
  load(loaded, file, kGpu);
  CHECK(loaded.equal(x));

  DLManagedTensor* lent = toDLPack(x.detach());
  CHECK(lent->dl_tensor.device.device_type == kDLCUDA);
  const Tensor borrowed = fromDLPack(lent);
  CHECK((borrowed.device() == kGpu && borrowed.data_ptr() == x.data_ptr()));
}

TEST_CASE("a foreach op is one launch") {
  Tensors list;
  for (int64_t i = 1; i <= 40; ++i) list.push_back(ones({i * i}, kGpu));
  const DriverCount launches("kernel launches");
  _foreach_add_(list, 2);
  CHECK(launches.is(1));
  CHECK(cat(list).eq(3).all().item<bool>());
}

TEST_CASE("products and convolutions round to TF32 only while their switch is on") {
  const bool convolves = GENERATE(false, true);
  const auto allow = [&](bool on) {
    convolves ? globalContext().setAllowTF32CuDNN(on) : globalContext().setAllowTF32CuBLAS(on);
  };
  const Tensor x = full({1, 64, 64, 64}, 1 + 0x1p-13, kGpu), weight = ones({64, 64, 2, 2}, kGpu);
  const auto step =
      compile([&] { return convolves ? conv2d(x, weight) / 256 : x[0][0].mm(weight.select(2, 0).select(2, 0)) / 64; });
  for (const bool on : {false, true, false}) {
    allow(on);
    // A real card need not make use of the permission.
    if (on && emulators<decltype(emulator_count)>("emulator_count") == nullptr) continue;
    for (int call = 0; call < 4; ++call) CHECK(step().max().item<double>() == (on ? 1 : 1 + 0x1p-13));
  }
}

TEST_CASE("memory is reused with no call to the driver, and is counted") {
  const auto work = [] { return (ones({1000}, kGpu) * 2).sum(); };
  work();
  const int64_t before = memory::stats().live_bytes;
  const DriverCount allocations("allocations"), waits("synchronizations");
  const Tensor kept = work();
  CHECK((allocations.is(0) && waits.is(0)));
  CHECK(memory::stats().live_bytes == before + 4);
}

TEST_CASE("running out of memory frees the cache, tries again, and only then throws") {
  const auto bytes = [](int64_t count) { return empty({count}, dtype(kUInt8).device(kGpu)); };
  const Tensor kept = counting({3}).cuda();
  constexpr int64_t kPiece = int64_t{1} << 27;
  Tensors pieces;
  CHECK_CONTAINS(error_of([&] {
                   while (true) pieces.push_back(bytes(kPiece));
                 }),
                 "out of memory: cannot allocate 134217728 bytes on cuda:0");
  REQUIRE(pieces.size() >= 4);
  pieces.clear();
  CHECK_NOTHROW(bytes(3 * kPiece));
  CHECK_VALUES(kept.cpu(), {1, 2, 3});
}

TEST_CASE("from_blob finds the GPU that holds the memory, and refuses the host's") {
  const Tensor last = counting({4}).to(Device(kCUDA, static_cast<DeviceIndex>(cuda::device_count() - 1)));
  const auto options = dtype(kFloat64).device(kCUDA);
  CHECK(from_blob(last.data_ptr<double>() + 1, {3}, options).equal(last.slice(0, 1)));
  CHECK_ERROR(from_blob(counting({4}).data_ptr(), {4}, options), "the memory is on cpu, not on cuda");
  if (last.device() != kGpu) CHECK_ERROR(from_blob(last.data_ptr(), {4}, options.device(kGpu)), "not on cuda:0");
  CHECK_ERROR(_foreach_add_({last}, {counting({4})}), "[4]");
}

TEST_CASE("a name does not reach a kernel's source") {
  const auto kernels_made_for = [](const std::string& name) {
    nn::Module module;
    const Tensor weight = module.register_parameter(name, counting({3}).cuda());
    weight.register_hook(traced([](In grad) { return grad.cos() * 3; }), name);
    cache::clear();
    compile([&] { weight.sinh().sum().backward(); }, {.name = name, .strict = true, .frozen = true})();
    CHECK_SAME(weight.grad().cpu(), counting({3}).cosh().cos() * 3, 1e-12);
    return cache::stats().kernels_compiled + cache::stats().kernels_loaded;
  };
  kernels_made_for("plain");
  CHECK(kernels_made_for("*/ \"\n#error") == 0);
}

TEST_CASE("threads share a GPU") {
  const Tensor weight = spread({6, 6}).cuda().requires_grad_();
  const auto pass = [&] { weight.mm(weight).tanh().sum().backward(); };
  pass();
  const Tensor expected = weight.grad() * 41;
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      std::optional<CompiledAutograd> compiled;
      if (thread > 0) compiled.emplace();
      for (int step = 0; step < 10; ++step) pass();
    });
  }
  threads.clear();
  CHECK_SAME(weight.grad().cpu(), expected.cpu(), 1e-12);
}

TEST_CASE("a call to the driver that fails is an error that names it, and the next step is right") {
  auto* const fail_later = emulators<decltype(emulator_fail)>("emulator_fail");
  if (fail_later == nullptr) return;
  for (const char* call : {"cuLaunchKernel", "cuMemcpyHtoDAsync", "cuMemcpyDtoH", "cuMemAlloc", "cuCtxPushCurrent",
                           "cuMemsetD8Async", "cuGraphLaunch"}) {
    INFO(call);
    cuda::empty_cache();  // So that new memory is needed.
    cache::clear();
    const auto step =
        compile([](const Tensor& x, const Tensor& i) { return x.index_select(0, i).mm(x).sum(); }, {.frozen = true});
    const auto run = [&] {
      empty({100'000}, kGpu);
      return step(counting({2, 2}).cuda(), tensor({1}, kGpu)).item<double>();
    };
    fail_later(call, 0, CUDA_ERROR_UNKNOWN);
    CHECK_CONTAINS(error_of([&] {
                     for (int i = 0; i < 4; ++i) run();
                   }),
                   std::string(call) + " failed with CUDA_ERROR_UNKNOWN");
    for (int i = 0; i < 3; ++i) CHECK(run() == 37);
  }
}

TEST_CASE("a step whose capture fails launches its kernels one by one, and is recorded later") {
  auto* const fail_later = emulators<decltype(emulator_fail)>("emulator_fail");
  if (fail_later == nullptr) return;
  for (const char* call : {"cuStreamCreate", "cuStreamBeginCapture", "cuLaunchKernel", "cuStreamEndCapture",
                           "cuGraphInstantiateWithFlags"}) {
    INFO(call);
    cache::clear();
    const Tensor x = counting({2, 2}).cuda(), total = zeros_like(x);
    const auto step = compile([&] { total.add_(x.mm(x).sqrt().mm(x)); }, {.frozen = true});
    step();
    const DriverCount launches("kernel launches"), replays("graph launches");
    fail_later(call, 0, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    for (int i = 0; i < 4; ++i) step();
    CHECK((launches.is_within(1, 2) && replays.is(3)));
    CHECK_SAME(total.cpu(), 5 * x.mm(x).sqrt().mm(x).cpu(), 1e-12);
  }
}

}  // namespace
}  // namespace astern::test
