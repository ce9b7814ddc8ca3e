#include "engine/names.h"

#include <mutex>

#include "engine/node_impl.h"
#include "engine/tensor_impl.h"

namespace astern::engine {

void set_name(const Tensor& tensor, std::string name) {
  if (!tensor.defined()) return;
  if (tensor.is_complex()) return set_name(tensor.impl()->parts, std::move(name));
  auto owned = name.empty() ? nullptr : std::make_unique<const std::string>(std::move(name));
  const std::lock_guard lock(tensor.impl()->history_lock);
  tensor.impl()->name.swap(owned);
}

std::string name_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const std::lock_guard lock(tensor.impl()->history_lock);
  return tensor.impl()->name ? *tensor.impl()->name : std::string();
}

std::string name_behind(const Edge& edge) {
  const NodeImpl* node = node_of(edge);
  if (node != nullptr && node->next_edges().size() == 1) node = node_of(node->next_edges()[0]);
  return node != nullptr && node->leaf() != nullptr ? name_of(*node->leaf()) : std::string();
}

std::string name_of(const autograd::Node& node) {
  if (const Tensor* leaf = static_cast<const NodeImpl&>(node).leaf()) return name_of(*leaf);
  std::string best;
  size_t rank = 0;
  for (const Edge& edge : node.next_edges()) {
    std::string name = name_behind(edge);
    if (name.empty() || (!best.empty() && spec_of(edge).sizes.size() <= rank)) continue;
    best = std::move(name);
    rank = spec_of(edge).sizes.size();
  }
  return best;
}

}  // namespace astern::engine
