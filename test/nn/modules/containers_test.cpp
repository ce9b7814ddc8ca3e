#include <sstream>
#include <string>
#include <tuple>
#include <vector>

#include "astern/astern.h"
#include "dispatch/recorder.h"
#include "test/support/backends.h"
#include "test/tracing/fixture.h"

namespace astern::test {
namespace {

using namespace nn;
using Names = std::vector<std::string>;
using List = const variable_list&;

struct AffineImpl : Cloneable<AffineImpl> {
  Tensor forward(const Tensor& x, double factor = 2, const Tensor& offset = {}) const {
    return offset.defined() ? x * factor + offset : x * factor;
  }
  void reset() override {}
};
ASTERN_MODULE(Affine);

struct ShiftImpl : Module {
  Tensor forward(const Tensor& x, int first, int second) { return x + first - second; }

 protected:
  ASTERN_FORWARD_DEFAULTS({1, AnyValue(10)}, {2, AnyValue(1)})
};

struct ForkImpl : Module {
  std::tuple<Tensor, int, std::vector<Tensor>> forward(Tensor& x, const Tensor& y) {
    x = x + y;
    return {x * 3, 7, {Tensor(), y.detach(), x * 5}};
  }
};
ASTERN_MODULE(Fork);

struct StackImpl : SequentialImpl {
  using SequentialImpl::SequentialImpl;
  Tensor forward(const Tensor& x) { return SequentialImpl::forward(x) + 100; }
};
ASTERN_MODULE(Stack);

Linear times(double factor) {
  Linear layer(LinearOptions(1, 1).bias(false));
  layer->to(kFloat64);
  init::constant_(layer->weight, factor);
  return layer;
}

TEST_CASE("A Sequential takes modules in every form, and calls them in turn") {
  Sequential chain(times(2), std::make_shared<AffineImpl>(), IdentityImpl(), Functional(leaky_relu, 0.5));
  chain->push_back("last", Sequential({{"inner", Stack(times(3))}, {"flat", Flatten(FlattenOptions().start_dim(0))}}));
  CHECK_SAME(chain(reals({{1}, {-1}})), reals({112, 94}));
  CHECK(chain->named_children().keys() == Names{"0", "1", "2", "3", "last"});
  CHECK(chain->named_parameters().keys() == Names{"0.weight", "last.inner.0.weight"});
  CHECK(chain[0]->name() == "torch::nn::LinearImpl");
  CHECK(&chain->at<LinearImpl>(0) == chain->ptr<LinearImpl>(0).get());
  CHECK(chain->begin()->get<Linear>()->weight.item<double>() == 2);
  CHECK_ERROR(chain->at<ReLUImpl>(0), "has the type astern::nn::LinearImpl, not astern::nn::ReLUImpl");
  CHECK_ERROR(chain[5], "there is no module 5 among 5");
  CHECK_ERROR(chain->push_back("last", ReLU()), "'last' already defined");
  CHECK_ERROR(chain->push_back(std::shared_ptr<ReLUImpl>()), "is null");
  CHECK(chain->size() == 5);

  Sequential twice(times(3));
  twice->extend(*twice);
  CHECK_SAME(twice->forward(reals({1})), reals({9}));
  CHECK_ERROR(Sequential()->forward(reals({1})), "has no modules");
}

TEST_CASE("Arguments are checked when the call is made, and those with defaults may be left out") {
  const Tensor x = reals({1});
  Sequential affine(Affine{});
  CHECK_SAME(affine(x), reals({2}));
  CHECK_SAME(affine(x, 3.0), reals({3}));
  CHECK_SAME(affine(x, 3.0, x), reals({4}));
  CHECK_ERROR(affine(x, 3), "argument 1 of forward has the type int, not double");
  CHECK_ERROR(affine(), "forward has 3 parameters, but was given 0");
  CHECK_ERROR(affine(x, 3.0, x, x), "but was given 4");

  AnyModule shift(ShiftImpl{});
  CHECK_SAME(shift.forward(x), reals({10}));
  CHECK_SAME(shift.forward(x, 5), reals({5}));
  CHECK_ERROR(shift.any_forward(x).get<int>(), "has the type astern::Tensor, not int");
  CHECK_ERROR(AnyModule().forward(x), "it is empty");

  Sequential fork(Fork{});
  CHECK(std::get<1>(fork->forward<std::tuple<Tensor, int, std::vector<Tensor>>>(x, x)) == 7);
  CHECK_ERROR(fork(x, x), "name the result's type in forward<T>");
}

TEST_CASE("A weighted loss's clone has weights of its own") {
  const BCEWithLogitsLoss loss(BCEWithLogitsLossOptions().weight(ones({2})).pos_weight(ones({2})));
  const std::shared_ptr<Module> copy = loss->clone();
  for (const Tensor& buffer : copy->buffers()) buffer.zero_();
  CHECK(copy->buffers().size() == 2);
  CHECK_SAME(loss->weight + loss->pos_weight, full({2}, 2.0F));
}

TEST_CASE("A container's clone keeps its names, values and mode, and shares nothing") {
  ModuleList list(Sequential({{"a", times(2)}}), ParameterList(leaf({1}), reals({2})), ParameterDict());
  list->at<ParameterDictImpl>(2).insert("p", leaf({3}));
  ModuleDict dict(OrderedDict<std::string, std::shared_ptr<Module>>{{"list", list.ptr()}});
  dict->eval();
  const std::shared_ptr<Module> copy = dict->clone();
  CHECK(copy->named_parameters().keys() == Names{"list.0.a.weight", "list.1.0", "list.1.1", "list.2.p"});
  for (const auto& item : dict->named_parameters()) {
    const Tensor cloned = copy->named_parameters()[item.key()];
    CHECK_SAME(cloned, *item);
    CHECK(cloned.requires_grad() == item->requires_grad());
    CHECK_FALSE(cloned.is_alias_of(*item));
  }
  for (const auto& module : copy->modules()) CHECK_FALSE(module->is_training());
  CHECK_ERROR(Sequential(Stack(ReLU()))->clone(), "it must override clone()");
}

TEST_CASE("Lists and dictionaries keep what is registered in step with what they hold") {
  ModuleList list(times(1), times(2));
  list->insert(0, times(3));
  CHECK_SAME(utils::parameters_to_vector(list->parameters()), reals({3, 1, 2}));
  CHECK(list->named_children().keys() == Names{"0", "1", "2"});
  CHECK(list->ptr<ReLUImpl>(0) == nullptr);
  CHECK_ERROR(list->insert(4, ReLU()), "position 4 among 3");
  CHECK_ERROR(list->insert(0, list), "contain itself");
  CHECK(list->size() == 3);

  ModuleDict dict;
  dict->update({{"a", list[0]}, {"b", list[1]}, {"a", list[2]}});
  CHECK(dict->at<LinearImpl>("a").weight.item<double>() == 2);
  CHECK(dict->pop("a") == list[2]);
  CHECK(dict->named_parameters().keys() == Names{"b.weight"});
  CHECK_ERROR(dict["a"], "the key 'a' is not defined");
  dict->clear();
  CHECK(dict->children().empty());

  ParameterList tensors(leaf({1}));
  tensors->extend(*tensors);
  CHECK(tensors[1].is_same(tensors[0]));
  std::ostringstream text;
  text << ParameterList(zeros({2}));
  CHECK(text.str() == "torch::nn::ParameterList(\n(0): Parameter containing: [Float of size [2]]\n)");
}

TEST_CASE("A layer's forward hooks run once, in order, however it is called") {
  Linear layer = times(2);
  layer->register_forward_pre_hook([](Module&, List inputs) { return inputs[0] + 1; });
  layer->register_forward_hook([](Module&, List inputs, List outputs) { return outputs[0] + inputs[0]; });
  const RemovableHandle first =
      layer->register_forward_hook([](Module&, List, List outputs) { return outputs[0] * 10; }, /*prepend=*/true);
  Tensor x = reals({1});
  for (const Tensor& y : {layer(x), layer->forward(x), Sequential(layer)(x), AnyModule(layer).forward(x)}) {
    CHECK_SAME(y, reals({42}));
  }
  CHECK_SAME(x, reals({1}));
  CHECK_SAME(layer->clone()->as<Linear>()->forward(x), reals({2}));
  first.remove();
  first.remove();
  CHECK_SAME(layer(x), reals({6}));
}

TEST_CASE("A class of the user's own runs its hooks only through a holder or a container") {
  int calls = 0;
  const auto count = [&](Module&, List, List) { ++calls; };
  Stack stack(Identity{});
  stack->register_forward_hook(count);
  stack->forward(reals({1}));
  CHECK(calls == 0);
  stack(reals({1}));
  CHECK(calls == 1);

  Sequential outer(stack);
  outer->register_forward_hook(count);
  outer(reals({1}));
  outer->forward(reals({1}));
  CHECK(calls == 5);
}

TEST_CASE("A hook may call its module's forward, remove itself, or throw") {
  Linear layer = times(2);
  RemovableHandle handle;
  handle = layer->register_forward_hook([&](Module& module, List, List outputs) {
    Tensor again = module.as<Linear>()->forward(outputs[0]);
    handle.remove();
    return again;
  });
  CHECK_SAME(layer(reals({1})), reals({4}));
  CHECK_SAME(layer(reals({1})), reals({2}));

  layer->register_forward_pre_hook([](Module&, List) { return variable_list(2); });
  CHECK_ERROR(layer(reals({1})), "LinearImpl: a forward pre-hook returned 2 tensors in place of 1");
  CHECK_ERROR(layer->forward(reals({1})), "returned 2 tensors");
}

TEST_CASE("A forward hook cannot be traced") {
  Identity layer;
  const Tensor x = reals({1});
  layer->register_forward_pre_hook([](Module&, List) {});
  const dispatch::Recorder recorder;
  CHECK_ERROR(layer(x), "runs a module's forward hook");
}

TEST_CASE("Backward hooks see and replace the gradients of nested outputs and of inputs") {
  on_every_backend([] {
    Fork fork;
    Names order;
    fork->register_full_backward_pre_hook([&](Module&, List grads) {
      order.emplace_back("pre");
      REQUIRE(grads.size() == 3);
      CHECK_FALSE(grads[1].defined());
      CHECK_FALSE(grads[2].defined());
      return variable_list{grads[0] * 2, {}, {}};
    });
    fork->register_full_backward_hook([&](Module&, List grad_inputs, List grad_outputs) {
      order.emplace_back("full");
      CHECK_SAME(grad_outputs[0], reals({2}));
      CHECK_FALSE(grad_inputs[1].defined());
      return variable_list{grad_inputs[0] + 1, {}};
    });
    const Tensor x = leaf({1});
    Tensor assigned = x;
    std::get<0>(fork(assigned, reals({10}))).backward();
    CHECK_SAME(assigned, reals({11}));
    CHECK_SAME(x.grad(), reals({7}));
    CHECK(order == Names{"pre", "full"});
  });
}

TEST_CASE("Backward hooks run last layer first, even where no input needs a gradient") {
  on_every_backend([] {
    Sequential chain(times(2), Tanh(), times(3));
    Names order;
    for (const auto& child : chain->named_children()) {
      (*child)->register_full_backward_hook([&, name = child.key()](Module&, List grad_inputs, List) {
        order.push_back(name + (grad_inputs[0].defined() ? "" : " without"));
      });
    }
    (chain(reals({0})) + chain(reals({0}))).backward();
    CHECK(order == Names{"2", "1", "0 without", "2", "1", "0 without"});
  });
}

TEST_CASE("Compiled backward serves every call of a hooked module with one program") {
  const Compiled compiled;
  Linear layer = times(2);
  double factor = 0;
  layer->register_full_backward_hook([&](Module&, List grads, List) { return grads[0] * ++factor; });
  for (const double expected : {2, 4, 6}) {
    const Tensor x = leaf({1});
    layer(x).backward();
    CHECK_SAME(x.grad(), reals({expected}));
  }
  CHECK_STATS(2, 1);
}

TEST_CASE("Backward hooks end when they are removed or their module is gone, and guard what they watch") {
  Linear layer = times(2);
  const auto negate = [](Module&, List grads) { return -grads[0]; };
  const RemovableHandle handle = layer->register_full_backward_pre_hook(negate);
  const Tensor x = leaf({1}), y = layer(x);
  const auto slope = [&] { return autograd::grad({y}, {x}, {}, true)[0].item<double>(); };
  CHECK(slope() == -2);
  CHECK_ERROR(layer(x).relu_(), "cannot be modified inplace");
  handle.remove();
  CHECK(slope() == 2);

  layer->register_full_backward_hook([](Module&, List, List grad_outputs) { return grad_outputs; });
  CHECK_ERROR(layer(reals({1})).backward(), "a gradient at position 0, for a tensor that requires none");
  const Tensor orphan = layer(x);
  layer = nullptr;
  CHECK(autograd::grad({orphan}, {x})[0].item<double>() == 2);
}

}  // namespace
}  // namespace astern::test
