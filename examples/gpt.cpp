// Trains a GPT-2 on a text file, from scratch or from published weights, with gradient accumulation and a compiled
// update. It saves, resumes and samples.
#include <astern/astern.h>

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "gpt_model.h"
#include "gpt_text.h"
#include "terminal.h"
#include "text_file.h"

namespace {

namespace fs = std::filesystem;
namespace nn = astern::nn;
using astern::Tensor;

constexpr char kHelp[] = R"(usage: gpt [TEXT] [OPTION...]
Trains a GPT-2 on the file TEXT, if there is one, and then prints a sample.

  --weights FILE  start from GPT-2's published safetensors, with their merges.txt beside them
  --resume FILE   go on from a saved run
  --save FILE     a new file to save the run in, every 100 steps and at the end (default: the one resumed, or none)
  --steps N       how many more steps to train (default: 300)
  --prompt WORDS  how the sample starts (default: a new line)
  --sample N      tokens to add to the prompt (default: 200)
  --top-k N       draw each from the N likeliest (default: 40)
  --seed N        for a new run, and for the sample (default: 0)
  --device D      cpu, cuda or cuda:N (default: cpu)
  -h, --help      show this text

A saved run remembers these, and published weights set the first two:
  --layers N      (default: 4)
  --width N       a multiple of 64 (default: 128)
  --context N     tokens in a sequence (default: 64)
  --batch N       sequences in a micro-batch (default: 4)
  --accumulate N  micro-batches in a step (default: 4)
  --rate X        the highest learning rate (default: 0.002, or 0.0001 with --weights)
)";

constexpr double kWarmUpSteps = 20, kLargestGradientNorm = 1;
constexpr int64_t kStepsPerReport = 10, kStepsPerSave = 10 * kStepsPerReport;

struct Recipe {
  int64_t context = 64, batch = 4, accumulate = 4;
  double rate = 0;
};

struct Settings {
  std::string text, weights, resume, save, prompt = "\n", device = "cpu";
  int64_t steps = 300, sample = 200, top_k = 40, seed = 0, layers = 4, width = 128;
  Recipe recipe;
};

// With the random generator, this is all that the next step depends on.
struct Run {
  gpt::Tokenizer tokenizer;
  std::shared_ptr<gpt::Model> model;
  Recipe recipe;
  int64_t step = 0;
  astern::optim::AdamW optimizer{model->parameters()};
};

Run start(const Settings& settings, astern::Device device) {
  astern::manual_seed(settings.seed);
  const Recipe& recipe = settings.recipe;
  if (settings.weights.empty()) {
    const gpt::Tokenizer bytes;
    const gpt::Shape shape{settings.layers, settings.width, recipe.context, bytes.size()};
    const auto model = std::make_shared<gpt::Model>(shape);
    model->to(device);
    return {bytes, model, recipe};
  }
  const std::shared_ptr<gpt::Model> model = gpt::load_published(settings.weights);
  const std::string merges = fs::path(settings.weights).replace_filename("merges.txt");
  gpt::Tokenizer tokenizer(text_file::read(merges));
  if (tokenizer.size() != model->shape.vocabulary) {
    throw std::runtime_error(merges + ": it makes " + std::to_string(tokenizer.size()) +
                             " tokens, but the weights are for " + std::to_string(model->shape.vocabulary));
  }
  model->to(device);
  return {std::move(tokenizer), model, recipe};
}

// One archive replaces the file in one step, so a crash leaves the last save whole.
void save(const Run& run, const std::string& path) {
  astern::serialize::OutputArchive archive, weights, moments;
  archive.write("merges", run.tokenizer.merges());
  archive.write("layers", run.model->shape.layers);
  archive.write("width", run.model->shape.width);
  archive.write("positions", run.model->shape.positions);
  archive.write("context", run.recipe.context);
  archive.write("batch", run.recipe.batch);
  archive.write("accumulate", run.recipe.accumulate);
  archive.write("rate", run.recipe.rate);
  archive.write("step", run.step);
  archive.write("model", weights << *run.model);
  archive.write("optimizer", moments << run.optimizer);
  archive.write("generator", astern::default_generator().get_state());
  archive.save_to(path);
}

Run resume(const std::string& path, astern::Device device) {
  astern::serialize::InputArchive archive, part;
  archive.load_from(path, device);
  const auto read = [&](const std::string& key) {
    astern::IValue value;
    if (archive.try_read(key, value) && (!value.isInt() || value.toInt() > 0)) return value;
    throw std::runtime_error(path + ": this is not a run that gpt saved: its \"" + key + "\" is missing or wrong");
  };
  const gpt::Tokenizer tokenizer(read("merges").toStringRef());
  const gpt::Shape shape{read("layers").toInt(), read("width").toInt(), read("positions").toInt(), tokenizer.size()};
  const Recipe recipe{read("context").toInt(), read("batch").toInt(), read("accumulate").toInt(),
                      read("rate").toDouble()};
  const auto model = std::make_shared<gpt::Model>(shape);
  model->to(device);
  Run run{tokenizer, model, recipe, read("step").toInt()};
  archive.read("model", part);
  part >> *run.model;
  archive.read("optimizer", part);
  part >> run.optimizer;
  astern::default_generator().set_state(read("generator").toTensor());  // Last, since making a model draws from it.
  return run;
}

// It rises and then decays. It does not depend on where the run will end, so a finished run can go on.
double learning_rate(const Run& run) {
  const double time = static_cast<double>(run.step) / kWarmUpSteps;
  return run.recipe.rate * std::min(time, 1 / std::sqrt(time));
}

void train(Run& run, const Tensor& tokens, int64_t steps, const std::string& save_path) {
  gpt::Model& model = *run.model;
  const auto micro_step = [&](const std::vector<Tensor>& batch, std::vector<Tensor>& /*carried*/) {
    return nn::functional::cross_entropy(model.logits(model.features(batch[0])).flatten(0, 1), batch[1].flatten());
  };
  const auto update = astern::compile([&] {
    std::vector<Tensor> gradients;
    for (const Tensor& parameter : model.parameters()) gradients.push_back(parameter.grad());
    Tensor norm =
        nn::utils::get_total_norm(gradients);  // `clip_grad_norm_` reads a value, which would cut the program.
    nn::utils::clip_grads_with_norm_(model.parameters(), kLargestGradientNorm, norm);
    run.optimizer.param_groups()[0].options().set_lr(learning_rate(run));
    run.optimizer.step();
    run.optimizer.zero_grad();
    return norm;
  });

  const Recipe& recipe = run.recipe;
  for (const int64_t first = run.step + 1, last = run.step + steps; run.step < last;) {
    ++run.step;
    const Tensor starts =
        astern::randint(tokens.size(0) - recipe.context, {recipe.accumulate, recipe.batch, 1}, tokens.device());
    const Tensor places = starts + astern::arange(recipe.context, tokens.device());
    const Tensor loss = astern::gradient_accumulation(micro_step, {tokens.take(places), tokens.take(places + 1)}).loss;
    const double norm = update().item<double>();
    if (run.step % kStepsPerReport != 0 && run.step != first && run.step != last) continue;

    std::printf("step %" PRId64 ": loss %.4f, gradient norm %.3f\n", run.step, loss.item<double>(), norm);
    std::fflush(stdout);
    if (!std::isfinite(nn::utils::get_total_norm(model.parameters()).item<double>())) {
      throw std::runtime_error("the weights are not finite, so not saved: a file is damaged, or --rate is too high");
    }
    if (!save_path.empty() && (run.step % kStepsPerSave == 0 || run.step == last)) save(run, save_path);
  }
}

// Eagerly, since the length keeps changing.
void print_sample(const Run& run, const Settings& settings, astern::Device device) {
  const astern::NoGradGuard no_grad;
  const astern::Generator generator(settings.seed);
  gpt::Model& model = *run.model;
  std::vector<int64_t> tokens = run.tokenizer.encode(settings.prompt);
  std::fputs(settings.prompt.c_str(), stdout);
  for (int64_t i = 0; i < settings.sample; ++i) {
    const Tensor window = astern::tensor(tokens).slice(0, -model.shape.positions).unsqueeze(0).to(device);
    const Tensor logits = model.logits(model.features(window).select(1, -1)).squeeze(0);
    const auto [scores, candidates] = logits.topk(std::min(settings.top_k, logits.size(0)));
    tokens.push_back(candidates.take(astern::multinomial(scores.softmax(0), 1, false, generator)).item<int64_t>());
    std::fputs(run.tokenizer.decode(tokens.back()).c_str(), stdout);
    std::fflush(stdout);
  }
  std::putchar('\n');
}

Tensor read_tokens(const Run& run, const std::string& path) {
  const std::string context = "a context of " + std::to_string(run.recipe.context);
  if (const int64_t most = run.model->shape.positions; run.recipe.context > most) {
    throw std::runtime_error(context + " is too long for these weights; use --context " + std::to_string(most));
  }
  const std::vector<int64_t> tokens = run.tokenizer.encode(text_file::read(path));
  if (std::ssize(tokens) <= run.recipe.context) {
    throw std::runtime_error(path + ": " + std::to_string(tokens.size()) + " tokens are too few for " + context);
  }
  return astern::tensor(tokens);
}

// Exits after `--help`, and with status 2 on a mistake.
Settings parse_arguments(int argc, char** argv) {
  Settings settings;
  Recipe& recipe = settings.recipe;
  terminal::Arguments arguments("gpt", kHelp, argc, argv);
  while (arguments.next()) {
    const std::string& name = arguments.name();
    // clang-format off
    if (name == "--weights") settings.weights = arguments.value();
    else if (name == "--resume") settings.resume = arguments.value();
    else if (name == "--save") settings.save = arguments.value();
    else if (name == "--prompt") settings.prompt = arguments.value();
    else if (name == "--device") settings.device = arguments.value();
    else if (name == "--steps") arguments.number(settings.steps, 1, 1e9);
    else if (name == "--sample") arguments.number(settings.sample, 0, 1e9);
    else if (name == "--top-k") arguments.number(settings.top_k, 1, 1e9);
    else if (name == "--seed") arguments.number(settings.seed, 0, 1e18);
    else if (name == "--layers") arguments.number(settings.layers, 1, 128);
    else if (name == "--width") arguments.number(settings.width, gpt::kHeadWidth, 4096);
    else if (name == "--context") arguments.number(recipe.context, 1, 4096);
    else if (name == "--batch") arguments.number(recipe.batch, 1, 4096);
    else if (name == "--accumulate") arguments.number(recipe.accumulate, 1, 4096);
    else if (name == "--rate") arguments.number(recipe.rate, 1e-9, 1);
    else if (name.starts_with('-')) arguments.refuse("unknown option \"" + arguments.word() + "\"");
    else if (settings.text.empty()) settings.text = arguments.word();
    else arguments.refuse("\"" + arguments.word() + "\" is a second text file, but there can be only one");
    // clang-format on
  }
  if (!settings.resume.empty()) {
    arguments.forbid({"--weights", "--layers", "--width", "--context", "--batch", "--accumulate", "--rate"},
                     " can't go with --resume, since the saved run sets it");
  }
  if (!settings.weights.empty())
    arguments.forbid({"--layers", "--width"}, " can't go with --weights, since the file sets it");
  if (settings.text.empty()) {
    if (settings.weights.empty() && settings.resume.empty())
      arguments.refuse("give a text file, --weights or --resume");
    arguments.forbid({"--steps", "--save"}, " needs a text file to train on");
  }
  if (settings.save.empty()) settings.save = settings.resume;
  if (recipe.rate == 0) recipe.rate = settings.weights.empty() ? 2e-3 : 1e-4;
  return settings;
}

}  // namespace

int main(int argc, char** argv) {
  const Settings settings = parse_arguments(argc, argv);
  try {
    const astern::Device device(settings.device);
    Run run = settings.resume.empty() ? start(settings, device) : resume(settings.resume, device);
    if (!settings.save.empty()) terminal::check_save_path(settings.save, settings.resume);
    if (!settings.text.empty()) train(run, read_tokens(run, settings.text).to(device), settings.steps, settings.save);
    if (settings.sample > 0) print_sample(run, settings, device);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpt: %s\n", error.what());
    return 1;
  }
}
