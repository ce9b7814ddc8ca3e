#include <cmath>
#include <limits>

#include "test/nn/files/folder.h"

namespace astern::test {
namespace {

using serialize::InputArchive;
using serialize::OutputArchive;
using Names = std::vector<std::string>;

struct NetImpl : nn::Module {
  explicit NetImpl(int64_t outputs = 2) : Module("Net"), out(2, outputs) {
    register_module("in", in);
    register_module("relu", nn::ReLU());
    register_module("out", out);
    count = register_buffer("count", zeros({}, kInt64));
  }
  Tensor forward(const Tensor& x) { return out(in(x).tanh()); }

  nn::Linear in{nn::LinearOptions(2, 2).bias(false)}, out;
  Tensor count;
};
ASTERN_MODULE(Net);

Net tied_net() {
  Net net;
  net->out->weight.set_data(net->in->weight);
  return net;
}

std::string saved(const auto& value) {
  std::ostringstream stream;
  save(value, stream);
  return stream.str();
}

void restore(auto& value, const std::string& bytes) { load(value, bytes.data(), bytes.size()); }

TEST_CASE("Tensors and vectors follow one another in a stream, with requires_grad") {
  std::stringstream stream;
  save(ones({2}, requires_grad()) * 2, stream);
  std::vector<Tensor> many(12, arange(3));
  many[1] = Tensor();
  many[11] = eye(2);
  save(many, stream);
  save(std::vector<Tensor>(), stream);

  Tensor one;
  std::vector<Tensor> loaded = {zeros({1})};
  load(one, stream);
  load(loaded, stream, kCPU);
  load(loaded, stream);
  CHECK((identical(one, full({2}, 2.0)) && one.requires_grad() && one.is_leaf()));
  REQUIRE(loaded.size() == 13);
  CHECK((identical(loaded[1], arange(3)) && !loaded[2].defined() && identical(loaded[12], eye(2))));
  CHECK_ERROR(load(one, stream), "cannot load the stream: it is empty");

  std::fstream closed;
  CHECK_ERROR(save(one, closed), "cannot save to the stream");
  CHECK_ERROR(load(one, closed), "cannot load the stream: it is not open");
  CHECK_ERROR(load(one, fixture("tensor_v1"), Device(kCUDA, 127)), "device cuda:127");
  CHECK_ERROR(load(loaded, fixture("module_v1")), R"(no tensor called "0". Its keys: count, in, out, relu)");
}

TEST_CASE("Loading into a tensor shows through its handles, and a graph that saved it notices") {
  Tensor target = ones({2}, requires_grad());
  const Tensor handle = target, loss = (target * target).sum();
  restore(target, saved(eye(2)));
  CHECK((identical(handle, eye(2)) && handle.requires_grad()));
  CHECK_ERROR(loss.backward(), "version");
}

TEST_CASE("An archive keeps every kind of value exactly, under the keys that it was given") {
  const std::vector<double> doubles = {0.1, -0.0, 5e-324, -std::numeric_limits<double>::infinity(), std::nan("")};
  OutputArchive output, inner, stale;
  stale.write("old", 1);
  inner.write("doubles", doubles);
  inner.write("nothing", OutputArchive());
  output.write("inner", stale);
  output.write("inner", inner);
  output("fc.weight", eye(2));
  output("least", std::numeric_limits<int64_t>::min());
  output("text", " two\n lines ");

  std::string bytes;
  output.save_to([&](const void* data, size_t size) {
    bytes.append(static_cast<const char*>(data), size);
    return size;
  });
  InputArchive input, nested;
  input.load_from([&](uint64_t at, void* target, size_t) { return bytes.copy(static_cast<char*>(target), 1, at); },
                  [&] { return bytes.size(); });
  CHECK(input.keys() == Names{"fc.weight", "inner", "least", "text"});
  IValue value;
  CHECK((input.try_read("least", value) && value.toInt() == std::numeric_limits<int64_t>::min()));
  CHECK((input.try_read("text", value) && value.toStringRef() == " two\n lines "));
  input("inner", nested);
  CHECK(nested.keys() == Names{"doubles", "nothing"});
  nested("doubles", value);
  CHECK(identical(tensor(value.toDoubleVector(), kFloat64), tensor(doubles, kFloat64)));

  Tensor absent;
  CHECK((!input.try_read("text", absent) && !input.try_read("inner", value) && !input.try_read("text", nested)));
  CHECK_ERROR(nested.read("old", value), R"(cannot load inner.* of the function's data: it has no value called "old")");
  CHECK_ERROR(output.save_to([](const void*, size_t size) { return size - 1; }), "the function took");
  output("list", std::vector{eye(1)});
  output("list.0", 1);
  CHECK_ERROR(output.save_to([](const void*, size_t size) { return size; }), "list.0 is both a key and an item");
}

TEST_CASE_METHOD(Folder, "A newer format, or a damaged value, is refused") {
  const auto [key, text, cause] = GENERATE(table<std::string, std::string, std::string>({
      {"astern.version", "2", "its format is version 2, and this release reads up to version 1; use a newer astern"},
      {"astern.value.x", "Int 1.5", R"(the value of x is damaged: "1.5" is not a number)"},
      {"astern.value.x", "Set 1", R"(the value of x is damaged: "Set" is no known kind)"},
      {"astern.value.x", "TensorList 99999999999", "the value of x is damaged: its item 0 is missing"},
      {"astern.value.x", "Tensor requires_grad", "the value of x is damaged: its tensor is missing"},
  }));
  safetensors::save_file({}, path, {{key, text}});
  CHECK_ERROR(InputArchive().load_from(path), path + ": " + cause);
}

TEST_CASE_METHOD(Folder, "A module's file has PyTorch's names, and loads into the tensors that are there") {
  Net source, target;
  source->count.fill_(7);
  CHECK(source->state_dict().keys() == Names{"count", "in.weight", "out.weight", "out.bias"});
  CHECK(!source->state_dict()["out.bias"].requires_grad());
  save(source, path);
  CHECK(safetensors::load_file(path).size() == 4);
  CHECK(identical(safetensors::load_file(path).at("out.bias"), source->out->bias));

  target->in->to(kFloat64);
  const Tensor handle = target->out->bias;
  const void* address = handle.data_ptr();
  int hook_calls = 0;
  handle.register_hook([&](const Tensor&) { ++hook_calls; });
  std::shared_ptr<NetImpl> pointer = target.ptr();
  load(pointer, path);
  CHECK((identical(handle, source->out->bias) && handle.data_ptr() == address && handle.is_leaf()));
  CHECK(identical(target->in->weight, source->in->weight.to(kFloat64)));
  CHECK(target->count.item<int>() == 7);
  target->out->bias.sum().backward();
  CHECK(hook_calls == 1);

  pointer = nullptr;
  CHECK_ERROR(load(pointer, path), "the module is null");
}

TEST_CASE_METHOD(Folder, "A load that fails lists every key at fault, and changes nothing") {
  NamedTensors state = Net(3)->state_dict();
  state.erase("count");
  state["in.bias"] = zeros({2});
  safetensors::save_file(state, path);
  const std::string misshapen =
      "\n  misshapen: out.weight is [3, 2] and should be [2, 2], out.bias is [3] and should be [2]";
  const std::string all = " into Net, which is unchanged:\n  missing: count\n  extra: in.bias" + misshapen;

  Net net;
  const std::string before = saved(net);
  CHECK(error_of([&] { load(net, path); }) == "cannot load " + path + all);
  CHECK(error_of([&] { net->load_state_dict(state); }) == "cannot load the state dict" + all);
  CHECK_ERROR(net->load_state_dict(state, false), "unchanged:" + misshapen);
  net->out->bias.set_data(zeros({1}).expand({2}));
  CHECK_ERROR(restore(net, saved(Net())), "load of out.bias: several elements");
  Net old;
  restore(old, before);
  CHECK((identical(net->in->weight, old->in->weight) && identical(net->out->weight, old->out->weight)));

  Net wider(3);
  const auto [missing, unexpected] = wider->load_state_dict(state, false);
  CHECK(missing == Names{"count"});
  CHECK(unexpected == Names{"in.bias"});
  CHECK(identical(wider->out->weight, state["out.weight"]));
}

TEST_CASE("A module's own tensors can be loaded under each other's names") {
  Net net;
  const Tensor in = net->in->weight.clone(), out = net->out->weight.clone();
  net->load_state_dict({{"in.weight", net->out->weight}, {"out.weight", net->in->weight}}, false);
  CHECK((identical(net->in->weight, out) && identical(net->out->weight, in)));
}

TEST_CASE_METHOD(Folder, "Tied weights stay tied, load from any one of their names, and refuse two values") {
  const Net source = tied_net();
  NamedTensors state = source->state_dict();
  state.erase(GENERATE("in.weight", "out.weight", "neither"));
  safetensors::save_file(state, path);
  Net from_file = tied_net(), from_state = tied_net();
  load(from_file, path);
  from_state->load_state_dict(state);
  for (const Net& net : {from_file, from_state}) {
    CHECK(net->out->weight.is_alias_of(net->in->weight));
    CHECK(saved(net) == saved(source));
  }
  CHECK_ERROR(restore(from_file, saved(Net())), "tied, but saved with different values: in.weight and out.weight");
}

TEST_CASE("A child's own save and load take part, and other keys can share the archive") {
  struct Child : NetImpl {
    void save(OutputArchive& archive) const override {
      NetImpl::save(archive);
      archive.write("note", note);
    }
    void load(InputArchive& archive) override {
      NetImpl::load(archive);
      archive.read("note", note);
      sum = out->bias.sum();
    }
    IValue note;
    Tensor sum;
  };
  struct Skipped : NetImpl {
    bool is_serializable() const override { return false; }
  };
  nn::Module source, target;
  const auto first = source.register_module("child", std::make_shared<Child>());
  const auto second = target.register_module("child", std::make_shared<Child>());
  source.register_module("one", std::make_shared<Skipped>());
  target.register_module("another", std::make_shared<Skipped>());
  first->note = "kept";
  restore(target, saved(source));
  CHECK(second->note.toStringRef() == "kept");
  CHECK(identical(second->sum, first->out->bias.sum()));

  OutputArchive output;
  first->note = "again";
  source.save(output);
  output.write("epoch", 3);
  std::stringstream stream;
  output.save_to(stream);
  InputArchive input;
  input.load_from(stream);
  CHECK_ERROR(input >> target, "extra: epoch");
  target.load(input);
  CHECK(second->note.toStringRef() == "again");
}

template <class Kind, class Options>
std::unique_ptr<optim::Optimizer> make(const std::vector<Tensor>& parameters, bool fresh, const Options& options) {
  return std::make_unique<Kind>(parameters, fresh ? Options(0.01) : options);
}

// Each has options other than its defaults, unless it is `fresh`.
std::unique_ptr<optim::Optimizer> make_optimizer(const std::string& kind, const std::vector<Tensor>& parameters,
                                                 bool fresh) {
  using namespace optim;
  if (kind == "sgd") {
    return make<SGD>(parameters, fresh, SGDOptions(0.1).momentum(0.9).weight_decay(0.01).nesterov(true));
  }
  if (kind == "adam") {
    return make<Adam>(parameters, fresh, AdamOptions(0.1).betas({0.8, 0.7}).eps(0.01).weight_decay(0.01).amsgrad(true));
  }
  if (kind == "adamw") {
    return make<AdamW>(parameters, fresh, AdamWOptions(0.1).betas({0.8, 0.7}).weight_decay(0.1));
  }
  if (kind == "rmsprop") {
    return make<RMSprop>(parameters, fresh, RMSpropOptions(0.02).alpha(0.9).momentum(0.5).centered(true));
  }
  if (kind == "adagrad") {
    return make<Adagrad>(parameters, fresh, AdagradOptions(0.1).lr_decay(0.1).initial_accumulator_value(0.5));
  }
  return make<LBFGS>(parameters, fresh,
                     LBFGSOptions(0.5).max_iter(2).max_eval(9).history_size(2).line_search_fn("strong_wolfe"));
}

const Names kOptimizers = {"sgd", "adam", "adamw", "rmsprop", "adagrad", "lbfgs"};

struct Run {
  Run(const std::string& kind, bool fresh) : optimizer(make_optimizer(kind, net->parameters(), fresh)) {}

  void train(int steps) {
    for (int step = 0; step < steps; ++step) {
      const Tensor x = randn({4, 2});
      optimizer->step([&] {
        optimizer->zero_grad();
        Tensor loss = (net(x) - x).square().mean();
        loss.backward();
        return loss;
      });
    }
  }

  Net net;
  std::unique_ptr<optim::Optimizer> optimizer;
};

TEST_CASE("A resumed run continues bit for bit") {
  const std::string kind = GENERATE(from_range(kOptimizers));
  const int steps_before = GENERATE(0, 3);
  CAPTURE(kind, steps_before);
  Run whole(kind, false);
  whole.train(steps_before);
  const std::string net = saved(whole.net), optimizer = saved(*whole.optimizer);
  const std::string generator = saved(default_generator().get_state());
  whole.train(3);

  Run resumed(kind, true);
  resumed.train(1);
  const optim::OptimizerOptions& options = resumed.optimizer->param_groups()[0].options();
  Tensor state;
  restore(resumed.net, net);
  restore(*resumed.optimizer, optimizer);
  restore(state, generator);
  default_generator().set_state(state);
  resumed.train(3);
  CHECK(saved(resumed.net) != net);
  CHECK(saved(resumed.net) == saved(whole.net));
  CHECK(saved(*resumed.optimizer) == saved(*whole.optimizer));
  CHECK(&options == &resumed.optimizer->param_groups()[0].options());
}

TEST_CASE_METHOD(Folder, "An optimiser refuses another's file, and is unchanged") {
  Run run("adam", false);
  run.train(1);
  const std::string before = saved(*run.optimizer);
  const auto error_from = [&](const optim::Optimizer& other) {
    return error_of([&] { restore(*run.optimizer, saved(other)); });
  };
  CHECK_CONTAINS(error_from(*Run("sgd", false).optimizer), "missing: param_groups.0.amsgrad, param_groups.0.betas");
  CHECK_CONTAINS(error_from(optim::Adam(Net(3)->parameters())), "misshapen: shapes.0.1 is [3, 2] and should be [2, 2]");
  optim::Adam other(Net()->parameters());
  other.param_groups()[0].options().set_lr(-1);
  CHECK_CONTAINS(error_from(other), "lr must be 0 or more");
  other.add_param_group(optim::OptimizerParamGroup({ones({1})}));
  CHECK_CONTAINS(error_from(other), "param_groups.1.weight_decay, shapes.1.0");

  Run later("adam", true);
  later.train(2);
  save(*later.optimizer, path);
  auto tensors = safetensors::load_file(path);
  tensors.erase("state.0.2.exp_avg");
  safetensors::save_file(tensors, path, safetensors::load_metadata(path));
  CHECK_ERROR(load(*run.optimizer, path), "state.0.2.* of " + path + R"(: it has no value called "exp_avg")");
  CHECK(saved(*run.optimizer) == before);
}

TEST_CASE("An optimiser's state takes the dtype of its parameters") {
  Run run("adam", false), doubled("adam", true);
  run.train(1);
  doubled.net->to(kFloat64);
  restore(*doubled.optimizer, saved(*run.optimizer));
  const auto mean_of = [](const Run& of) {
    return static_cast<optim::AdamParamState&>(*of.optimizer->state().at(of.net->out->bias.impl().get())).exp_avg();
  };
  CHECK(identical(mean_of(doubled), mean_of(run).to(kFloat64)));
}

TEST_CASE("An optimiser of the user's that cannot be saved says so") {
  struct Options : optim::OptimizerCloneableOptions<Options> {};
  struct Mine : optim::Optimizer {
    Mine() : Optimizer(std::vector{ones({1})}, std::make_unique<Options>()) {}
    Tensor step(LossClosure) override { return {}; }
  };
  CHECK_ERROR(saved(Mine()), "Options must override serialize");
}

// These files are never written again: each later release must read them as they are.
TEST_CASE("Files of format version 1 load") {
  Tensor one;
  load(one, fixture("tensor_v1"));
  CHECK((identical(one, tensor({1.5, -2.0})) && one.requires_grad()));

  std::vector<Tensor> many;
  load(many, fixture("vector_v1"));
  CHECK((many.size() == 3 && identical(many[0], arange(3)) && !many[1].defined() && identical(many[2], eye(2))));

  Net net;
  load(net, fixture("module_v1"));
  CHECK((identical(net->in->weight, eye(2)) && identical(net->out->bias, tensor({5.0, 6.0}))));

  InputArchive archive;
  archive.load_from(fixture("archive_v1"));
  const auto at = [&](const std::string& key) {
    IValue value;
    archive.read(key, value);
    return value;
  };
  CHECK((at("none").isNone() && at("bool").toBool() && at("int").toInt() == -3 && at("double").toDouble() == 0.1));
  CHECK((at("string").toStringRef() == "a b" && at("device").toDevice() == Device("cuda:1")));
  CHECK(at("nested.bools").toBoolList().vec() == std::vector{true, false});
  CHECK(at("nested.ints").toIntVector() == std::vector<int64_t>{4, -5});
  CHECK(at("nested.doubles").toDoubleVector().empty());
  CHECK(identical(at("nested.tensors").toTensorList().get(1), eye(2)));
  Generator generator;
  generator.set_state(at("generator").toTensor());
  CHECK((generator.current_seed() == 7 && generator.get_offset() == 9));

  // Each of these has taken two steps from ones, on the sum of fourth powers.
  archive.load_from(fixture("optimizers_v1"));
  for (const std::string& kind : kOptimizers) {
    CAPTURE(kind);
    const auto step = [](optim::Optimizer& optimizer, const Tensor& x) {
      optimizer.step([&] {
        optimizer.zero_grad();
        Tensor loss = x.pow(4).sum();
        loss.backward();
        return loss;
      });
    };
    const Tensor x = ones({2}, requires_grad());
    const auto live = make_optimizer(kind, {x}, false);
    for (int i = 0; i < 2; ++i) step(*live, x);
    const Tensor y = x.detach().clone().requires_grad_();
    const auto loaded = make_optimizer(kind, {y}, true);
    InputArchive nested;
    archive.read(kind, nested);
    nested >> *loaded;
    step(*live, x);
    step(*loaded, y);
    CHECK(allclose(x, y));
  }
}

TEST_CASE("Schedulers and samplers of format version 1 load") {
  InputArchive archive;
  archive.load_from(fixture("progress_v1"));
  const auto read = [&](const std::string& key, auto& target) {
    InputArchive nested;
    archive.read(key, nested);
    nested >> target;
  };
  optim::SGD optimizer(std::vector{ones({1})}, 1.0);
  const auto rate = [&] { return optimizer.param_groups()[0].options().get_lr(); };

  // Each is one step from lowering the rate.
  optim::StepLR steps(optimizer, 2, 0.5);
  read("step_lr", steps);
  steps.step();
  CHECK(rate() == 2);
  optim::ReduceLROnPlateauScheduler plateau(optimizer, optim::ReduceLROnPlateauScheduler::min, 0.5, 1);
  read("plateau", plateau);
  plateau.step(3);
  CHECK(rate() == 1);

  // Each has given 2 of 5.
  data::samplers::SequentialSampler sequential(5);
  data::samplers::RandomSampler random(5);
  data::samplers::DistributedRandomSampler distributed(5);
  read("sequential", sequential);
  read("random", random);
  read("distributed", distributed);
  CHECK(sequential.next(5) == std::vector<size_t>{2, 3, 4});
  CHECK(random.next(5) == std::vector<size_t>{2, 3, 0});
  CHECK(distributed.next(5) == std::vector<size_t>{0, 2, 1});
}

}  // namespace
}  // namespace astern::test
