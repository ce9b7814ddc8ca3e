#include "compiler/runtime/on_host.h"

#include <algorithm>

#include "core/gpu.h"

namespace astern::compiler {
namespace {

std::shared_ptr<Storage> copied(Device to, Device from, const void* data, int64_t bytes) {
  auto copy = std::make_shared<Storage>(bytes, to);
  gpu::copy(to, copy->data(), from, data, bytes);
  return copy;
}

class WithCopies final : public Executable {
 public:
  WithCopies(std::shared_ptr<const Executable> on_host, std::shared_ptr<const Dataflow> dataflow)
      : on_host_(std::move(on_host)), dataflow_(std::move(dataflow)) {}

  void run(std::vector<InputMemory>& inputs, std::vector<std::shared_ptr<Storage>>& outputs) const override {
    std::vector<std::shared_ptr<Storage>> copies, results;
    std::vector<InputMemory> bound;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Node& node = dataflow_->nodes[dataflow_->inputs[i]];
      copies.push_back(copied(kCPU, node.device, inputs[i].data, node.size_in_bytes()));
      bound.push_back({copies.back()->data(), nullptr});
    }
    on_host_->run(bound, results);
    for (size_t i = 0; i < results.size(); ++i) {
      const Device device = dataflow_->nodes[dataflow_->outputs[i]].device;
      results[i] = copied(device, kCPU, results[i]->data(), results[i]->bytes());
    }
    for (const auto& [input, value] : dataflow_->write_backs) {
      gpu::copy(dataflow_->nodes[value].device, inputs[input].data, kCPU, copies[input]->data(),
                copies[input]->bytes());
    }
    outputs.insert(outputs.end(), results.begin(), results.end());
  }

 private:
  std::shared_ptr<const Executable> on_host_;
  std::shared_ptr<const Dataflow> dataflow_;
};

}  // namespace

Dataflow moved_to_host(Dataflow dataflow) {
  for (Node& node : dataflow.nodes) node.device = kCPU;
  return dataflow;
}

std::shared_ptr<const Executable> with_copies(std::shared_ptr<const Executable> on_host,
                                              std::shared_ptr<const Dataflow> dataflow) {
  if (std::ranges::all_of(dataflow->nodes, &Device::is_cpu, &Node::device)) return on_host;
  return std::make_shared<WithCopies>(std::move(on_host), std::move(dataflow));
}

}  // namespace astern::compiler
