#include <cmath>
#include <sstream>
#include <string>
#include <vector>

#include "astern/astern.h"
#include "test/support/backends.h"
#include "test/support/catch.h"

namespace models {

namespace nn = astern::nn;

struct BlockImpl : nn::Cloneable<BlockImpl> {
  BlockImpl() { BlockImpl::reset(); }
  void reset() override {
    layer = register_module("layer", nn::Linear(nn::LinearOptions(2, 2).bias(false)));
    scale = register_parameter("scale", astern::ones({2}));
    count = register_buffer("count", astern::zeros({}));
  }

  nn::Linear layer{nullptr};
  astern::Tensor scale, count;
};
ASTERN_MODULE(Block);

struct Net : nn::Module {
  Block block = register_module("block", Block());
  nn::ReLU relu = register_module("relu", nn::ReLU());
  nn::Linear head = register_module("head", nn::Linear(2, 1));
};

}  // namespace models

namespace astern::nn {
namespace {

using models::Block;
using models::Net;
using Names = std::vector<std::string>;

TEST_CASE("An ordered dictionary keeps the order of insertion, through erasing too") {
  OrderedDict<std::string, int> dict{{"c", 1}, {"a", 2}, {"b", 3}};
  dict.erase("c");
  dict.insert("c", 4);
  dict["a"] = 5;
  CHECK(dict.keys() == Names{"a", "b", "c"});
  CHECK(dict.values() == std::vector{5, 3, 4});
  CHECK(dict[1].key() == "b");
  CHECK(*dict.back() == 4);
  CHECK(*dict.find("b") == 3);
  CHECK(dict.find("d") == nullptr);
  CHECK_ERROR(dict.insert("a", 0), "Key 'a' already defined");
  CHECK_ERROR(dict["d"], "Key 'd' is not defined");
  CHECK_ERROR(dict[3], "there is no item 3 among 3");
  dict.clear();
  CHECK_ERROR(dict.back(), "there is no item");
}

TEST_CASE("A module lists its own entries first, then its children's by path") {
  const auto net = std::make_shared<Net>();
  CHECK(net->named_parameters().keys() == Names{"block.scale", "block.layer.weight", "head.weight", "head.bias"});
  CHECK(net->parameters()[2].is_same(net->head->weight));
  CHECK(net->parameters(/*recurse=*/false).empty());
  CHECK(net->named_buffers().keys() == Names{"block.count"});
  CHECK(net->named_children().keys() == Names{"block", "relu", "head"});
  CHECK(net->named_modules().keys() == Names{"", "block", "block.layer", "relu", "head"});
  CHECK(net->named_modules("net", false).front().key() == "net.block");
  CHECK(net->modules()[0] == net);
  CHECK(net->block->scale.requires_grad());
  CHECK_FALSE(net->buffers()[0].requires_grad());
}

TEST_CASE("A module on the stack can be visited, but cannot give a pointer to itself") {
  Net net;
  Names linear;
  net.apply([&](const std::string& path, Module& module) {
    if (module.as<Linear>() != nullptr) linear.push_back(path);
  });
  CHECK(linear == Names{"block.layer", "head"});
  CHECK(std::as_const(net).as<Net>() == &net);
  CHECK(net.modules(/*include_self=*/false).size() == 4);
  CHECK_ERROR(net.modules(), "include_self = false");
  CHECK_ERROR(net.apply([](const std::shared_ptr<Module>&) {}), "not yet owned");
}

TEST_CASE("Children can be replaced and removed") {
  Net net;
  net.head = net.replace_module("head", Linear(2, 5));
  net.unregister_module("block");
  CHECK(net.named_children().keys() == Names{"relu", "head"});
  CHECK(net.parameters()[0].sizes() == IntArrayRef{5, 2});
  CHECK_ERROR(net.replace_module("tail", ReLU()), "Submodule 'tail' is not defined");
  CHECK_ERROR(net.unregister_module("block"), "Submodule 'block' is not defined");
}

TEST_CASE("Bad names, empty holders and cycles are refused") {
  Block block;
  CHECK_ERROR(block->register_parameter("", ones({1})), "register_parameter: the name must not be empty");
  CHECK_ERROR(block->register_buffer("a.b", ones({1})), "\"a.b\" must not contain a dot");
  CHECK_ERROR(block->register_parameter("scale", ones({1})), "Parameter 'scale' already defined");
  CHECK_ERROR(block->register_module("next", Linear(nullptr)), "the holder is empty");
  CHECK_ERROR(block->register_module("next", std::shared_ptr<Module>()), "is null");
  CHECK_ERROR(block->layer->register_module("parent", block), "contain itself");
  CHECK_ERROR(Linear(-1, 2), "Linear: cannot map -1 features to 2");
}

TEST_CASE("The training mode reaches every descendant") {
  Net net;
  CHECK(net.block->layer->is_training());
  net.eval();
  CHECK_FALSE(net.is_training());
  CHECK_FALSE(net.block->layer->is_training());
  net.train();
  CHECK(net.block->layer->is_training());
}

TEST_CASE("zero_grad drops gradients, or zeroes those that exist in place") {
  Net net;
  net.head(ones({3, 2})).sum().backward();
  const Tensor grad = net.head->bias.grad();
  net.zero_grad(/*set_to_none=*/false);
  CHECK(net.head->bias.grad().is_same(grad));
  CHECK(grad.item<float>() == 0);
  CHECK_FALSE(net.block->scale.grad().defined());
  net.zero_grad();
  CHECK_FALSE(net.head->bias.grad().defined());
}

TEST_CASE("Converting a module is seen through every handle, and it still trains") {
  Net net;
  const Tensor bias = net.head->bias;
  net.head(ones({3, 2})).sum().backward();
  net.to(kFloat64);
  net.to(kCPU);
  CHECK(bias.dtype() == kFloat64);
  CHECK(net.block->count.dtype() == kFloat64);
  net.head(ones({3, 2}, kFloat64)).sum().backward();
  CHECK(bias.grad().dtype() == kFloat64);
  CHECK(bias.grad().item<double>() == 6);
}

TEST_CASE("A clone has equal values in tensors and children of its own") {
  Block block;
  block->count.fill_(7);
  const auto copy = std::dynamic_pointer_cast<models::BlockImpl>(block->clone());
  CHECK(copy->count.item<float>() == 7);
  CHECK(equal(copy->layer->weight, block->layer->weight));
  CHECK_FALSE(copy->layer->weight.is_alias_of(block->layer->weight));
  CHECK(copy->parameters()[1].is_same(copy->layer->weight));
  CHECK(copy->layer->weight.requires_grad());

  block->register_buffer("late", ones({1}));
  CHECK_ERROR(block->clone(), "in reset()");
  CHECK_ERROR(Net().clone(), "models::Net must derive from nn::Cloneable");
}

TEST_CASE("A module prints as a tree") {
  std::ostringstream out;
  out << Net() << '\n' << ReLU(true) << '\n' << Module("custom");
  CHECK(out.str() == R"(models::Net(
  (block): models::BlockImpl(
    (layer): torch::nn::Linear(in_features=2, out_features=2, bias=false)
  )
  (relu): torch::nn::ReLU()
  (head): torch::nn::Linear(in_features=2, out_features=1, bias=true)
)
torch::nn::ReLU(inplace=true)
custom)");
}

TEST_CASE("Linear and ReLU compute their values and gradients") {
  test::on_every_backend([] {
    Linear layer(2, 2);
    layer->weight.set_data(tensor({{1.0, 2.0}, {-3.0, 1.0}}));
    layer->bias.set_data(tensor({0.5, 1.0}));
    const Tensor output = ReLU()(layer(tensor({{1.0, 1.0}, {0.0, 2.0}})));
    output.sum().backward();
    CHECK(equal(output, tensor({{3.5, 0.0}, {4.5, 3.0}})));
    CHECK(equal(layer->weight.grad(), tensor({{1.0, 3.0}, {0.0, 2.0}})));
    CHECK(equal(layer->bias.grad(), tensor({2.0, 1.0})));
  });
}

TEST_CASE("ReLU overwrites its input only when asked to") {
  const Tensor input = tensor({-1.0, 2.0});
  functional::relu(input);
  CHECK(equal(input, tensor({-1.0, 2.0})));
  CHECK(functional::relu(input, functional::ReLUFuncOptions().inplace(true)).is_same(input));
  CHECK(equal(input, tensor({0.0, 2.0})));
}

TEST_CASE("Initial weights fill the range that their fan gives") {
  const auto fills = [](const Tensor& values, double bound) {
    const auto low = values.min().item<double>() / bound, high = values.max().item<double>() / bound;
    return low >= -1.000001 && low < -0.95 && high > 0.95 && high <= 1.000001;
  };
  manual_seed(1);
  const Linear layer(16, 400);
  CHECK(fills(layer->weight, 0.25));
  CHECK(fills(layer->bias, 0.25));
  CHECK(fills(init::kaiming_uniform_(layer->weight), std::sqrt(6.0 / 16)));
  CHECK(fills(init::kaiming_uniform_(empty({25, 8, 2, 2}), 0, kFanOut, kTanh), 5 / std::sqrt(300.0)));
  CHECK(equal(Linear(0, 2)->bias, zeros({2})));
  CHECK_ERROR(init::kaiming_uniform_(layer->bias), "2 or more dimensions");
}

// The expected values are PyTorch 2.14's.
TEST_CASE("cross_entropy obeys each of its options") {
  using Options = functional::CrossEntropyFuncOptions;
  const auto gives = [](const Options& options, const TensorData& values) {
    const Tensor loss = functional::cross_entropy(tensor({{1, 2, 3}, {1, 0, -1}}, kFloat64), tensor({2, 1}), options);
    const Tensor expected = tensor(values, kFloat64);
    return loss.is_same_size(expected) && allclose(loss, expected, 0, 1e-11);
  };
  CHECK(gives({}, 0.907605964444));
  CHECK(gives(Options().reduction(kSum), 1.815211928889));
  CHECK(gives(Options().reduction(kNone), {0.407605964444, 1.407605964444}));
  CHECK(gives(Options().ignore_index(2), 1.407605964444));
  CHECK(gives(Options().label_smoothing(0.1).weight(tensor({1, 2, 3}, kFloat64)), 0.839453845155));
}

}  // namespace
}  // namespace astern::nn
