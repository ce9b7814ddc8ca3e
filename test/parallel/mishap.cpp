// usage: mishap SCENARIO
// Trains for a few steps, in the third of which something happens to the last rank.
#include <mpi.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>

#include "astern/distributed.h"

namespace {

namespace dist = astern::distributed;

void train(const std::string& scenario) {
  astern::nn::Sequential model(astern::nn::Linear(2, 2), astern::nn::Linear(2, 1));
  astern::nn::parallel::DistributedDataParallel replica(
      model, astern::nn::parallel::DistributedDataParallelOptions().bucket_bytes(1));
  for (int step = 0; step < 5; ++step) {
    if (step == 2 && dist::get_rank() == dist::get_world_size() - 1) {
      if (scenario == "dies") std::raise(SIGKILL);
      if (scenario == "hangs") std::raise(SIGSTOP);
      if (scenario == "stops") return;
      if (scenario == "throws" || scenario == "swallows") throw astern::Error("out of luck");
      if (scenario == "throws in backward") {
        model->parameters()[0].register_hook([](const astern::Tensor&) { throw astern::Error("out of luck"); });
      }
    }
    model->forward(astern::ones({1, 2})).sum().backward();
  }
  std::printf("rank %d has finished\n", dist::get_rank());
}

// The program's own messages are under way meanwhile, with the tag that is likeliest to clash.
void train_within_own_mpi() {
  MPI_Init(nullptr, nullptr);
  dist::init_process_group();
  int received = -1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  train("");
  const int rank = dist::get_rank(), message = 42;
  MPI_Send(&message, 1, MPI_INT, (rank + 1) % dist::get_world_size(), 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Finalize();
  std::printf("received %d, and the group is %s\n", received, dist::is_initialized() ? "there" : "gone");
}

}  // namespace

int main(int argc, char** argv) {
  const std::string scenario = argc > 1 ? argv[1] : "";
  if (scenario == "owns MPI") return train_within_own_mpi(), 0;
  dist::init_process_group({.timeout = std::chrono::seconds(scenario == "hangs" ? 5 : 3600)});
  try {
    train(scenario);
  } catch (const astern::Error& error) {
    if (scenario == "throws" && dist::get_rank() + 1 == dist::get_world_size()) sleep(3);  // It tidies up first.
    std::fprintf(stderr, "%s\n", error.what());
    if (scenario != "swallows") return 1;
    if (dist::get_rank() + 1 == dist::get_world_size()) return 0;
    try {
      dist::barrier();
    } catch (const astern::Error& later) {
      std::fprintf(stderr, "%s\n", later.what());
    }
  }
}
