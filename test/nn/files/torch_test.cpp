// Files that LibTorch and PyTorch wrote, and pickles for them.
#include <fstream>
#include <sstream>

#include "nn/files/zip.h"
#include "test/nn/files/folder.h"
#include "test/support/op_table.h"

namespace astern::test {
namespace {

using namespace std::string_literals;

std::string saved(const std::string& name) { return fs::path(fixture(name)).replace_extension(".pt"); }

std::vector<char> data_of(const std::string& path) {
  const std::string bytes = bytes_of(path);
  return {bytes.begin(), bytes.end()};
}

nn::Sequential make_model(int64_t width = 4) {
  return nn::Sequential(nn::Linear(3, width), nn::BatchNorm1d(width), nn::Tanh(),
                        nn::Linear(nn::LinearOptions(width, 2).bias(false)));
}

// LibTorch saved the run after three steps, and `losses` are those of its next three.
template <class Optimizer>
void check_resumes(const std::string& name, const nn::Sequential& given, Optimizer optimizer,
                   const std::vector<double>& losses) {
  CAPTURE(name);
  nn::Sequential model = given;
  serialize::InputArchive archive, part;
  archive.load_from(saved(name + "_run"));
  archive.read("model", part);
  part >> model;
  archive.read("optimizer", part);
  part >> optimizer;
  IValue epoch;
  archive.read("epoch", epoch);
  CHECK(epoch.toInt() == 3);
  for (const double expected : losses) {
    const Tensor loss = optimizer.step([&] {
      optimizer.zero_grad();
      Tensor error = (model->forward(arange(15.).cos().view({5, 3})) - 1).square().mean();
      error.backward();
      return error;
    });
    CHECK_SAME(loss.detach(), tensor(expected), 1e-5);
  }
}

TEST_CASE("a run that LibTorch saved goes on with LibTorch's losses, under each optimiser") {
  const nn::Sequential model = make_model();
  const Tensors all = model->parameters(), first(all.begin(), all.begin() + 2), rest(all.begin() + 2, all.end());
  check_resumes("adam", model, optim::Adam(all), {0.217071488, 0.150365591, 0.117107585});
  check_resumes("adamw", model, optim::AdamW({optim::OptimizerParamGroup(first), optim::OptimizerParamGroup(rest)}),
                {0.482018888, 0.402462065, 0.335080445});
  check_resumes("sgd", model, optim::SGD(all, 9), {0.0759951472, 0.135463208, 0.245287508});
  check_resumes("rmsprop", model, optim::RMSprop(all), {0.0861344859, 0.0489464626, 0.0213040467});
  check_resumes("adagrad", model, optim::Adagrad(all), {0.136376619, 0.0982830897, 0.0729922429});
  check_resumes("lbfgs", model, optim::LBFGS(all), {0.415299952, 0.261022031, 0.159894511});
}

TEST_CASE("LibTorch's state is refused by an optimiser of another kind or shape") {
  serialize::InputArchive archive, part;
  archive.load_from(saved("adam_run"));
  archive.read("optimizer", part);
  CHECK_ERROR(optim::SGD(make_model()->parameters(), 1).load(part), "missing: param_groups.0.dampening");
  CHECK_ERROR(optim::Adam(make_model(5)->parameters()).load(part), "shapes.0.0 is [4, 3] and should be [5, 3]");
  CHECK_ERROR(optim::Adam({ones({1})}).load(part), "it has 5 parameters, and the optimiser has 1");
}

TEST_CASE("LibTorch's modules, tensors and vectors load, from streams too") {
  nn::Sequential model = make_model();
  std::ifstream stream(saved("module"), std::ios::binary);
  load(model, stream);
  CHECK(model->named_buffers()["1.num_batches_tracked"].item<int64_t>() == 3);
  Tensor one;
  load(one, saved("tensor"));
  CHECK_SAME(one, arange(6.).view({2, 3}).t());
  Tensors several;
  load(several, saved("vector"));
  REQUIRE(several.size() == 2);
  CHECK_SAME(several[0], ones({2}, kInt64));
  CHECK_SAME(several[1], zeros({}, kBool));
  CHECK_ERROR(jit::load("model.pt"), "torch::load(model, \"model.pt\")");
}

TEST_CASE("Python's values load, and survive a round trip") {
  const IValue original = pickle_load(data_of(saved("python")));
  const GenericDict state = original.toGenericDict().at("model").toGenericDict();
  CHECK(state.at("weight").toTensor().is_alias_of(state.at("bias").toTensor()));
  for (const IValue& value : {original, pickle_load(pickle_save(original))}) {
    const GenericDict all = value.toGenericDict();
    CHECK_SAME(all.at("model").toGenericDict().at("bias").toTensor(), tensor({3., 4.}));
    CHECK_SAME(all.at("half").toTensor(), tensor({1.5}, kBFloat16));
    CHECK(all.at("p").toTensor().requires_grad());
    CHECK(all.at("epoch").toInt() == int64_t{1} << 40);
    CHECK(all.at("losses").toDoubleVector() == std::vector{0.5, 0.25});
    CHECK(all.at(7).toTensorVector().empty());
    const std::vector<IValue> mixed = all.at("mixed").toTupleRef().elements();
    CHECK((mixed[0].isNone() && mixed[1].toStringRef() == "é" && mixed[2].toList().get(1).toBool()));
  }
}

TEST_CASE("a state dict loads straight into a module") {
  Dict<std::string, Tensor> state;
  state.insert("weight", counting({2, 3}).t());
  state.insert("bias", ones({3}));
  const std::vector<char> bytes = pickle_save(state);
  nn::Linear layer(2, 3);
  load(layer, bytes.data(), bytes.size());
  CHECK_SAME(layer->weight.detach(), counting({2, 3}).t().to(kFloat32));
  serialize::OutputArchive archive;
  archive.write("state", IValue(state));
  std::ostringstream out;
  CHECK_ERROR(archive.save_to(out), "an archive cannot hold a tuple, a dictionary or a mixed list");
}

TEST_CASE("the counter in a scheduler's state is a dictionary") {
  const GenericDict state = pickle_load(data_of(saved("scheduler"))).toGenericDict();
  CHECK(state.at("milestones").toGenericDict().at(7).toInt() == 2);
}

IValue load_pickle(const std::string& pickle) {
  return pickle_load(files::make_zip({{"data.pkl", pickle}, {"data/0", "12345678"}}));
}

TEST_CASE("a pickle that asks for more than plain data is refused") {
  const auto of_two_floats = [](const std::string& layout, char count = 2) {
    return load_pickle(
        "ctorch._utils\n_rebuild_tensor_v2\n((Nctorch\nFloatStorage\n\x8c\1"
        "0NK"s +
        count + "tQ" + layout + "\x89NtR.");
  };
  CHECK(of_two_floats("K\1K\5\x85K\0\x85"s).toTensor().numel() == 5);
  CHECK_ERROR(of_two_floats("K\1K\2\x85K\1\x85"), "does not lie within its storage of 2 elements");
  CHECK_ERROR(of_two_floats("K\1K\2\x85J\xff\xff\xff\xff\x85"), "does not lie within");
  CHECK_ERROR(of_two_floats("K\1))", 99), "has 8 bytes, which is not 99 elements");
  CHECK_ERROR(pickle_load(data_of(saved("whole_module"))), "needs torch.nn.modules.linear.Linear");
  CHECK_ERROR(load_pickle("cbuiltins\nprint\n)R."), "needs builtins.print");
  CHECK_ERROR(load_pickle("]q\1h\1a."), "holds itself");
  std::string doubling = "]q\1";
  for (int i = 0; i < 60; ++i) doubling += "h\1\x86q\1";
  CHECK_ERROR(load_pickle(doubling + '.'), "expands beyond the limit");
}

TEST_CASE("a damaged or swollen zip archive is refused") {
  std::vector<char> bytes = files::make_zip({{"data.pkl", "K\7."}});
  const auto at = [&](std::string_view text) { return std::string_view(bytes.data(), bytes.size()).rfind(text); };
  CHECK(pickle_load(bytes).toInt() == 7);
  CHECK_ERROR(pickle_load({bytes.begin(), bytes.end() - 30}), "cut off");
  bytes[at("K\7.") + 1] = 8;
  CHECK_ERROR(pickle_load(bytes), "its file data.pkl is damaged");
  bytes[at("PK\1\2") + 27] = 0x70;  // The top byte of the size that the directory claims.
  CHECK_ERROR(pickle_load(bytes), "expands beyond the limit");
  CHECK_ERROR(pickle_load({}), "it is empty");
}

TEST_CASE("a model in several safetensors files loads by its index") {
  const Folder folder;
  safetensors::save_file({{"a", ones({1})}}, folder.root + "/1.safetensors");
  safetensors::save_file({{"b", zeros({2})}}, folder.root + "/2.safetensors");
  const auto load_with = [&](const std::string& map) {
    std::ofstream(folder.root + "/index.json")
        << "\xEF\xBB\xBF{\"metadata\": {},\r\n\"weight_map\": " << map << "}\r\n";
    return safetensors::load_file(folder.root + "/index.json");
  };
  const std::map<std::string, Tensor> all = load_with(R"({"a": "1.safetensors", "b": "2.safetensors"})");
  CHECK_SAME(cat({all.at("a"), all.at("b")}), tensor({1., 0., 0.}));
  CHECK_ERROR(load_with(R"({"b": "1.safetensors"})"), "its shard 1.safetensors lacks the tensor b");
  CHECK_ERROR(load_with(R"({"a": "3.safetensors"})"), "3.safetensors: No such file");
  CHECK_ERROR(load_with(R"({"a": "../1.safetensors"})"), "is not a file beside it");
  CHECK_ERROR(load_with("[1]"), "weight_map from names to files");
}

}  // namespace
}  // namespace astern::test
