// usage: game [load=PACK | train | strict | shallow | deep | frames=N | fork | child | kill]...
// Does each in turn. At the end it prints a hash of its results, how many kernels it compiled, and whether LLVM came
// in.
#include <astern/astern.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>

namespace {

using astern::Tensor;

std::string results;

void note(const Tensor& x) {
  const Tensor dense = x.detach().contiguous();
  results.append(static_cast<const char*>(dense.data_ptr()), dense.numel() * dense.element_size());
}

// It has each kind of library call, and maths whose recomputed values are compared.
void train(astern::Dtype dtype, bool is_strict) {
  astern::manual_seed(0);
  const Tensor images = astern::randn({2, 16, 8, 8}, dtype), labels = astern::randint(16, {2});
  const std::vector<Tensor> weights{(astern::randn({16, 16, 3, 3}, dtype) / 12).requires_grad_(),
                                    astern::randn({16, 1, 2, 2}, dtype).requires_grad_(),
                                    (astern::randn({16, 16}, dtype) / 4).requires_grad_()};
  astern::optim::Adam optimizer(weights, 0.01);
  const auto step = astern::compile(
      [&] {
        const Tensor planes =
            astern::conv2d(astern::conv2d(images, weights[0], {}, 1, 1).tanh(), weights[1], {}, 2, 0, 1, 16);
        const Tensor tokens = astern::dropout(planes.flatten(2).mT(), 0.1, true).matmul(weights[2]);
        const Tensor mixed = astern::scaled_dot_product_attention(tokens, tokens, tokens);
        const Tensor loss = astern::cross_entropy_loss((mixed.sin() + 2).pow(1.3).amax(1), labels);
        optimizer.zero_grad();
        loss.backward();
        optimizer.step();
        return loss.detach();
      },
      {.strict = is_strict});
  for (int i = 0; i < 2; ++i) note(step());
  for (const Tensor& weight : weights) note(weight);
}

void play(int frames) {
  const astern::CompiledAutograd compiled({.on_miss = astern::OnMiss::kBackground});
  const Tensor weight = astern::ones({8, 8}).requires_grad_();
  for (int frame = 0; frame < frames; ++frame) {
    weight.mutable_grad() = Tensor();
    (weight.mm(weight).relu() * 3).sum().backward();
    usleep(2000);
  }
}

void obey(const std::string& command) {
  if (command.starts_with("load=")) astern::load_kernel_pack(command.substr(5));
  if (command == "strict") {
    astern::cache::clear();
    train(astern::kFloat32, /*is_strict=*/true);
  }
  if (command == "train") {
    for (const astern::Dtype dtype : {astern::kFloat32, astern::kBFloat16}) train(dtype, /*is_strict=*/false);
    note(astern::randn({40, 40}, astern::kFloat64).inverse());
  }
  if (command == "shallow" || command == "deep")
    note(astern::randn({64, command == "deep" ? 8192 : 64}).mm(astern::randn({command == "deep" ? 8192 : 64, 64})));
  if (command.starts_with("frames=")) play(std::stoi(command.substr(7)));
  if (command == "child" && std::system(astern::str("/proc/", getpid(), "/exe shallow").c_str()) != 0) std::abort();
  if (command == "fork") {
    note(astern::ones({3}));
    if (fork() != 0) _exit(wait(nullptr) > 0 ? 0 : 1);
  }
  if (command == "kill") std::raise(SIGKILL);
}

}  // namespace

int main(int argc, char** argv) try {
  for (int i = 1; i < argc; ++i) obey(argv[i]);
  std::stringstream maps;
  maps << std::ifstream("/proc/self/maps").rdbuf();
  std::cout << std::hash<std::string>()(results) << " compiled " << astern::cache::stats().kernels_compiled
            << (maps.str().find("libLLVM") != std::string::npos ? " with" : " without") << " LLVM\n";
} catch (const astern::Error& error) {
  std::cout << "error: " << error.what() << '\n';
}
