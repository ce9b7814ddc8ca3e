// Fine-tunes a published Llama-style model on a text file, with LoRA, in bfloat16 and with a compiled step. It saves,
// resumes, and continues a prompt.
#include <astern/astern.h>

#include <chrono>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "llama_model.h"
#include "llama_text.h"
#include "terminal.h"

namespace {

namespace fs = std::filesystem;
using astern::Tensor;

constexpr char kHelp[] = R"(usage: llama FOLDER [TEXT] [OPTION...]
Fine-tunes the model in FOLDER on the file TEXT, if there is one, and then continues the prompt, if there is one.
FOLDER holds config.json, model.safetensors and tokenizer.json, such as those of HuggingFaceTB/SmolLM2-135M-Instruct.

  --save FILE     a new file for the adapters and the optimiser, written every 20 steps and at the end
  --resume FILE   go on from such a file, and save there unless --save names another
  --steps N       how many more steps to train (default: 100)
  --prompt WORDS  a text to continue, with the likeliest token each time
  --sample N      the most tokens to add to it (default: 40)
  --float32       widen the weights, and compute in float32
  --device D      cpu, cuda or cuda:N (default: cpu)
  -h, --help      show this text

A saved run remembers these:
  --rank N        of the adapters (default: 8)
  --context N     tokens in a sequence (default: 128)
  --batch N       sequences in a step (default: 1)
  --rate X        the learning rate (default: 0.001)
)";

constexpr int64_t kStepsPerReport = 10, kStepsPerSave = 20;

struct Recipe {
  int64_t rank = 8, context = 128, batch = 1;
  double rate = 1e-3;
};

struct Settings {
  std::string folder, text, resume, save, prompt, device = "cpu";
  int64_t steps = 100, sample = 40;
  bool is_narrow = true;
  Recipe recipe;
};

// With the random generator, this is all that the next step depends on.
struct Run {
  Run(const Settings& settings, const Recipe& chosen)
      : recipe(chosen),
        model(settings.folder, recipe.rank,
              astern::dtype(settings.is_narrow ? astern::kBFloat16 : astern::kFloat32)
                  .device(astern::Device(settings.device))),
        optimizer(model.parameters(), recipe.rate) {}

  Recipe recipe;
  llama::Model model;
  astern::optim::AdamW optimizer;
  int64_t step = 0;
};

void save(const Run& run, const std::string& path) {
  astern::serialize::OutputArchive archive, adapters, moments;
  archive.write("rank", run.recipe.rank);
  archive.write("context", run.recipe.context);
  archive.write("batch", run.recipe.batch);
  archive.write("step", run.step);
  archive.write("adapters", adapters << run.model);
  archive.write("optimizer", moments << run.optimizer);
  archive.write("generator", astern::default_generator().get_state());
  archive.save_to(path);
}

std::unique_ptr<Run> resume(const Settings& settings) {
  astern::serialize::InputArchive archive, part;
  archive.load_from(settings.resume, astern::Device(settings.device));
  const auto read = [&](const std::string& key) {
    astern::IValue value;
    if (archive.try_read(key, value) && (!value.isInt() || value.toInt() > 0)) return value;
    throw std::runtime_error(settings.resume + ": this is not a run that llama saved: its \"" + key +
                             "\" is missing or wrong");
  };
  auto run =
      std::make_unique<Run>(settings, Recipe{read("rank").toInt(), read("context").toInt(), read("batch").toInt()});
  run->step = read("step").toInt();
  archive.read("adapters", part);
  part >> run->model;
  archive.read("optimizer", part);
  part >> run->optimizer;  // The learning rate comes with it.
  astern::default_generator().set_state(read("generator").toTensor());
  return run;
}

void train(Run& run, const Tensor& tokens, const Settings& settings) {
  const auto loss_of = [&](const Tensor& batch) {
    const astern::Autocast guard(astern::kBFloat16, settings.is_narrow);
    const Tensor logits = run.model.logits(run.model.features(batch.slice(1, 0, -1)));
    return astern::nn::functional::cross_entropy(logits.flatten(0, 1), batch.slice(1, 1).flatten());
  };
  const auto step = astern::compile([&](const Tensor& batch) {
    const Tensor loss = loss_of(batch);
    loss.backward();
    run.optimizer.step();
    run.optimizer.zero_grad();
    return loss.detach();
  });

  const auto [rank, context, batch, rate] = run.recipe;
  for (const int64_t first = run.step + 1, last = run.step + settings.steps; run.step < last;) {
    const auto start = std::chrono::steady_clock::now();
    const Tensor starts = astern::randint(tokens.size(0) - context, {batch, 1}, tokens.device());
    const auto loss = step(tokens.take(starts + astern::arange(context + 1, tokens.device()))).item<double>();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    ++run.step;
    if (!std::isfinite(loss + astern::nn::utils::get_total_norm(run.model.parameters()).item<double>()))
      throw std::runtime_error(
          "the loss or the adapters are not finite, so not saved: a file is damaged, or --rate is too high");
    const bool stays = run.step % kStepsPerReport == 0 || run.step == first || run.step == last;
    if (stays || terminal::is_interactive()) {
      terminal::erase_bar();
      std::printf("step %" PRId64 "/%" PRId64 ": loss %.4f, %.0f tokens/s, at most %" PRId64 " MiB of tensors%s",
                  run.step, last, loss, static_cast<double>(batch * context) / time.count(),
                  astern::memory::stats().peak_bytes >> 20, stays ? "\n" : "");
      std::fflush(stdout);
    }
    if (!settings.save.empty() && (run.step % kStepsPerSave == 0 || run.step == last)) save(run, settings.save);
  }
}

// Eagerly, since the length keeps changing.
void continue_prompt(const llama::Model& model, const llama::Tokenizer& tokenizer, std::vector<int64_t> tokens,
                     const Settings& settings) {
  const astern::NoGradGuard no_grad;
  const astern::Autocast guard(astern::kBFloat16, settings.is_narrow);
  std::fputs(settings.prompt.c_str(), stdout);
  for (int64_t i = 0; i < settings.sample && !tokens.empty(); ++i) {
    const Tensor features = model.features(astern::tensor(tokens, astern::Device(settings.device)).unsqueeze(0));
    tokens.push_back(model.logits(features.select(1, -1)).argmax().item<int64_t>());
    if (tokenizer.is_special(tokens.back())) break;
    std::fputs(tokenizer.decode(tokens.back()).c_str(), stdout);
    std::fflush(stdout);
  }
  std::putchar('\n');
}

std::vector<int64_t> encode(const llama::Tokenizer& tokenizer, const std::string& text, const std::string& origin) try {
  return tokenizer.encode(text);
} catch (const std::runtime_error& error) {
  throw std::runtime_error(origin + ": " + error.what());
}

Tensor read_tokens(const llama::Tokenizer& tokenizer, const std::string& path, int64_t context) {
  const std::vector<int64_t> tokens = encode(tokenizer, text_file::read(path), path);
  if (std::ssize(tokens) > context) return astern::tensor(tokens);
  throw std::runtime_error(astern::str(path, ": ", tokens.size(), " tokens are too few for a context of ", context));
}

// Exits after `--help`, and with status 2 on a mistake.
Settings parse_arguments(int argc, char** argv) {
  Settings settings;
  terminal::Arguments arguments("llama", kHelp, argc, argv);
  while (arguments.next()) {
    const std::string& name = arguments.name();
    // clang-format off
    if (name == "--save") settings.save = arguments.value();
    else if (name == "--resume") settings.resume = arguments.value();
    else if (name == "--prompt") settings.prompt = arguments.value();
    else if (name == "--device") settings.device = arguments.value();
    else if (arguments.word() == "--float32") settings.is_narrow = false;
    else if (name == "--steps") arguments.number(settings.steps, 1, 1e9);
    else if (name == "--sample") arguments.number(settings.sample, 0, 1e9);
    else if (name == "--rank") arguments.number(settings.recipe.rank, 1, 1024);
    else if (name == "--context") arguments.number(settings.recipe.context, 1, 8192);
    else if (name == "--batch") arguments.number(settings.recipe.batch, 1, 4096);
    else if (name == "--rate") arguments.number(settings.recipe.rate, 1e-9, 1);
    else if (name.starts_with('-')) arguments.refuse("unknown option \"" + arguments.word() + "\"");
    else if (settings.text.empty()) (settings.folder.empty() ? settings.folder : settings.text) = arguments.word();
    else arguments.refuse("\"" + arguments.word() + "\" is a second text file, but there can be only one");
    // clang-format on
  }
  if (settings.text.empty() && (settings.folder.empty() || settings.prompt.empty()))
    arguments.refuse("give the model's folder, and then a text file or --prompt");
  if (settings.text.empty()) arguments.forbid({"--steps", "--save"}, " needs a text file to train on");
  if (!settings.resume.empty())
    arguments.forbid({"--rank", "--context", "--batch", "--rate"},
                     " can't go with --resume, since the saved run sets it");
  if (settings.save.empty()) settings.save = settings.resume;
  return settings;
}

}  // namespace

int main(int argc, char** argv) {
  const Settings settings = parse_arguments(argc, argv);
  try {
    if (!settings.save.empty()) terminal::check_save_path(settings.save, settings.resume);
    const llama::Tokenizer tokenizer =
        llama::read_json(fs::path(settings.folder) / "tokenizer.json",
                         [](const nlohmann::json& json) { return llama::Tokenizer(json); });
    const std::vector<int64_t> prompt = encode(tokenizer, settings.prompt, "--prompt");
    astern::manual_seed(0);
    const std::unique_ptr<Run> run =
        settings.resume.empty() ? std::make_unique<Run>(settings, settings.recipe) : resume(settings);
    if (!settings.text.empty())
      train(*run, read_tokens(tokenizer, settings.text, run->recipe.context).to(astern::Device(settings.device)),
            settings);
    if (!settings.prompt.empty()) continue_prompt(run->model, tokenizer, prompt, settings);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "llama: %s\n", error.what());
    return 1;
  }
}
