// The models whose time goes to many small ops.
#include <algorithm>
#include <memory>

#include "bench/models/models.h"

namespace models {

namespace F = torch::nn::functional;

// Burgers' equation in float64, with second derivatives in the loss.
Step pinn(Sizes& size) {
  const int64_t n = size("points", 2000), w = size("width", 32);
  nn::Sequential net(nn::Linear(2, w), nn::Tanh(), nn::Linear(w, w), nn::Tanh(), nn::Linear(w, w), nn::Tanh(),
                     nn::Linear(w, 1));
  Source source(torch::kCPU);
  initialise(*net, source);
  net->to(torch::kFloat64);
  Tensor points = source.uniform({n, 2}).to(torch::kFloat64);
  return adam(net->parameters(), [=]() mutable {
    Tensor xt = points.clone().requires_grad_();
    auto slope = [&](const Tensor& f) {
      return torch::autograd::grad({f}, {xt}, {torch::ones_like(f)}, true, true)[0];
    };
    Tensor u = net->forward(xt).squeeze(1), du = slope(u), ux = du.select(1, 0);
    Tensor residual = du.select(1, 1) + u * ux - 0.01 * slope(ux).select(1, 0);
    return residual.pow(2).mean() + (u + (3.14159 * xt.select(1, 0)).sin()).pow(2).mean();
  });
}

// A cloth of springs, whose stiffnesses are fitted through a rollout.
Step cloth(Sizes& size) {
  const int64_t side = size("side", 24), steps = size("steps", 100);
  Tensor grid = torch::arange(side * side).view({side, side});
  Tensor from = torch::cat({grid.slice(0, 0, -1).flatten(), grid.slice(1, 0, -1).flatten()});
  Tensor to = torch::cat({grid.slice(0, 1).flatten(), grid.slice(1, 1).flatten()});
  Source source(torch::kCPU);
  Tensor flat = grid.flatten();
  Tensor start = torch::stack({flat.remainder(side), flat.div(side, "floor"), flat * 0}, 1).to(torch::kFloat32) +
                 source.uniform({side * side, 3}, 0.1);
  Tensor stiffness = source.uniform({from.size(0), 1}).requires_grad_(),
         target = start + source.uniform({side * side, 3}, 0.1);
  return adam({stiffness}, [=] {
    Tensor x = start, v = torch::zeros_like(start), k = stiffness.exp();
    for (int64_t t = 0; t < steps; ++t) {
      Tensor d = x.index({to}) - x.index({from}), length = d.norm(2, {1}, true);
      Tensor f = k * (length - 1) * d / length;
      v = 0.98 * v + 0.05 * torch::zeros_like(x).index_add(0, from, f).index_add(0, to, -f);
      x = x + 0.05 * v;
    }
    return (x - target).pow(2).mean();
  });
}

// A recurrence that reads and writes a buffer one row at a time.
Step rollout(Sizes& size) {
  const int64_t steps = size("steps", 500), n = size("batch", 16), w = 32;
  Source source(torch::kCPU);
  Tensor controls = source.uniform({steps, n, w}).requires_grad_(), dynamics = source.weight({w, w}).requires_grad_();
  return adam({controls, dynamics}, [=] {
    Tensor states = torch::zeros({steps, n, w}), x = torch::zeros({n, w});
    for (int64_t t = 0; t < steps; ++t) {
      x = (x.mm(dynamics) + controls[t]).tanh();
      states.index_put_({t}, x);
    }
    return states.pow(2).mean();
  });
}

// Soft actor-critic: two optimisers, clipping, a target net, a value read for the log and a coefficient that anneals.
Step sac(Sizes& size) {
  const int64_t n = size("batch", 100), w = size("width", 64);
  auto mlp = [&](int64_t in, int64_t out) {
    return nn::Sequential(nn::Linear(in, w), nn::ReLU(), nn::Linear(w, w), nn::ReLU(), nn::Linear(w, out));
  };
  auto actor = mlp(3, 2), q1 = mlp(4, 1), q2 = mlp(4, 1), t1 = mlp(4, 1), t2 = mlp(4, 1);
  nn::ModuleList critics(q1, q2), targets(t1, t2), all(actor, critics, targets);
  Source source(torch::kCPU);
  initialise(*all, source);
  Tensor s = source.uniform({n, 3}), a = source.uniform({n, 1}), r = source.uniform({n, 1}),
         next = source.uniform({n, 3}), noise = source.uniform({n, 1});
  auto of_actor = std::make_shared<torch::optim::Adam>(actor->parameters(), 3e-4);
  auto of_critics = std::make_shared<torch::optim::Adam>(critics->parameters(), 3e-4);
  auto entropy = std::make_shared<double>(0.5), logged = std::make_shared<double>(0);
  return [=]() mutable {
    *entropy = std::max(0.05, *entropy * 0.9);
    auto act = [&](const Tensor& state) {
      auto parts = actor->forward(state).chunk(2, 1);
      Tensor log_std = parts[1].clamp(-5, 2), action = (parts[0] + log_std.exp() * noise).tanh();
      return std::make_pair(action, -0.5 * noise.pow(2) - log_std - (1 - action.pow(2) + 1e-6).log());
    };
    Tensor goal;
    {
      torch::NoGradGuard no_grad;
      auto [action, log_p] = act(next);
      Tensor in = torch::cat({next, action}, 1);
      goal = r + 0.99 * (torch::min(t1->forward(in), t2->forward(in)) - *entropy * log_p);
    }
    Tensor in = torch::cat({s, a}, 1), error = F::mse_loss(q1->forward(in), goal) + F::mse_loss(q2->forward(in), goal);
    of_critics->zero_grad();
    backward(error);
    nn::utils::clip_grad_norm_(critics->parameters(), 1.0);
    of_critics->step();
    *logged += error.item<double>();

    auto [action, log_p] = act(s);
    in = torch::cat({s, action}, 1);
    Tensor loss = (*entropy * log_p - torch::min(q1->forward(in), q2->forward(in))).mean();
    of_actor->zero_grad();
    backward(loss);
    of_actor->step();

    torch::NoGradGuard no_grad;
    const Tensors slow = targets->parameters(), fast = critics->parameters();
    for (size_t i = 0; i < slow.size(); ++i) slow[i].copy_(0.995 * slow[i] + 0.005 * fast[i]);
    return (loss + error).detach();
  };
}

// A recursive net over a tree that is new on every step.
Step tree(Sizes& size) {
  const int64_t leaves = size("leaves", 40), w = size("width", 64);
  nn::Linear join(2 * w, w);
  nn::Embedding words(1000, w);
  nn::ModuleList all(join, words);
  Source source(torch::kCPU);
  initialise(*all, source);
  Tensor sentence = source.labels({leaves}, 1000);
  auto state = std::make_shared<uint64_t>(1);
  return adam(all->parameters(), [=]() mutable {
    Tensors level = words(sentence).split(1);
    while (level.size() > 1) {
      *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
      const size_t at = (*state >> 33) % (level.size() - 1);
      level[at] = join(torch::cat({level[at], level[at + 1]}, 1)).tanh();
      level.erase(level.begin() + at + 1);
    }
    return level[0].pow(2).sum();
  });
}

// A Gaussian process, whose three scales are fitted by the marginal likelihood.
Step process(Sizes& size) {
  const int64_t n = size("points", 2000);
  Source source(torch::kCPU);
  const Tensor x = source.uniform({n, 1}, 5).to(torch::kFloat64), y = (2 * x).sin() + source.uniform({n, 1}, 0.3);
  const Tensor scales = torch::zeros({3}, torch::kFloat64).requires_grad_();
  return adam({scales}, [=] {
    const Tensor covariance = (2 * scales[0] - 0.5 * ((x - x.t()) / scales[1].exp()).square()).exp();
    const Tensor lower = torch::linalg_cholesky(covariance + (2 * scales[2]).exp() * torch::eye(n, torch::kFloat64));
    const Tensor whitened = torch::linalg_solve_triangular(lower, y, /*upper=*/false);
    return (0.5 * whitened.square().sum() + lower.diagonal().log().sum()) / n;
  });
}

}  // namespace models
