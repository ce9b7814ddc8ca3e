// The nodes of the backward graph. A node receives one gradient for each result of its forward op, and produces one for
// each edge, which leads to the node of a forward operand.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "astern/engine/node.h"
#include "cache/signature.h"
#include "core/function_ref.h"
#include "core/lock.h"
#include "core/small_objects.h"
#include "core/small_vector.h"
#include "engine/hook_table.h"
#include "engine/saved_tensor.h"

namespace astern::engine {

class PassRunner;

using autograd::Edge;
using autograd::edge_list;

/// The shape, dtype and device that a gradient must have: those of the forward result that it belongs to.
struct GradSpec {
  static GradSpec of(const Tensor& tensor);

  bool fits(const Tensor& tensor) const;
  std::string text() const;
  /// Throws unless `grad`, which a hook has returned, fits. `hook` describes that hook for the message.
  void check_replacement(const Tensor& grad, FunctionRef<std::string()> hook) const;
  /// An outline: a contiguous tensor of this shape, dtype and device that has no data.
  Tensor outline() const;

  Dims sizes;
  Dtype dtype = kFloat32;
  Device device = kCPU;
};

/// Where a node declares all that its `apply` depends on, besides its gradients and edges.
class NodeKey {
 public:
  virtual cache::Signature& signature() = 0;
  /// Lifts a tensor to an input of the graph. Only tensors that the user's code can reach are `writable`.
  virtual void lift(const SavedTensor& saved, bool writable) = 0;

 protected:
  ~NodeKey() = default;
};

/// One run of a node.
struct Invocation {
  bool wants(size_t edge) const { return targets[edge] >= 0; }

  TensorList grads;           // One for each forward result. Any may be undefined.
  std::span<Tensor> results;  // One for each edge, all undefined to begin with.
  ArrayRef<int32_t> targets;  // For each edge, where its gradient goes; negative if nobody wants it.
  /// In a trace: stand-ins for what `collect` lifted, in order, to be used in place of the node's own tensors.
  const std::vector<SavedTensor>* stand_ins = nullptr;
  const Tensor* offset = nullptr;  // In a trace that takes the node's offset as an input.
  /// The pass's slots, if the node may work in place. It may then take the gradient in a target's slot, and return the
  /// sum of that and its own.
  std::span<Tensor> slots = {};
};

/// The engine's side of a node. Its edges and specs are fixed before anything points to it.
class NodeImpl : public autograd::Node, public std::enable_shared_from_this<NodeImpl> {
 public:
  static void* operator new(size_t bytes) { return allocate_small(bytes); }
  static void operator delete(void* node, size_t bytes) { free_small(node, bytes); }

  virtual void apply(const Invocation& call) = 0;

  /// Returns false if `apply` cannot be traced.
  virtual bool collect(NodeKey& key) const = 0;

  /// A short name for messages. It lives as long as the process.
  virtual const char* label() const = 0;
  std::string name() const override { return label(); }

  /// The leaf, if this node is its accumulator.
  virtual const Tensor* leaf() const { return nullptr; }
  virtual LazyHookTable& hooks() { return hooks_; }
  /// The user's class whose code `apply` runs, or null.
  virtual UserType* user_type() const { return nullptr; }

  /// Whether this is an accumulator whose leaf has been swapped since.
  virtual bool is_poisoned() const { return false; }

  /// Ends the node's part in a pass. Unless the graph is kept, that frees the saved tensors.
  void finish(bool keeps_graph);

  void set_edges(edge_list edges);
  /// Throws if no pass may reach this node. It is called before anything has run, and only if `checks_passes()`.
  virtual void check_pass() const {}
  bool checks_passes() const { return checks_passes_; }
  /// Whether `apply` has use for `Invocation::slots`.
  bool can_work_in_place() const { return can_work_in_place_; }
  /// Where the part starts that the node's op has read or written, if that may become an input of a trace.
  const std::optional<int64_t>& offset() const { return offset_; }
  /// The runner of the compiled function that made this node, or null.
  const std::shared_ptr<PassRunner>& runner() const { return runner_; }
  /// An upper bound on the longest path from this node to a leaf. A pass leaves out the nodes that are less deep than
  /// all of its inputs.
  uint64_t depth() const { return depth_; }

  /// Returns the new result's `output_nr`. An undefined tensor stands for one that is not differentiable.
  uint32_t add_result(const Tensor& result);
  ArrayRef<GradSpec> specs() const { return {specs_.data(), specs_.size()}; }
  /// Notes that the node's one result has been rounded to `dtype`, in which its gradients will now come. Call it before
  /// anything points to this node.
  void narrow_result(Dtype dtype) { specs_.front().dtype = dtype; }

  void save(SavedTensor saved) {
    if (saved_.empty()) saved_.reserve(2);
    saved_.push_back(std::move(saved));
  }
  /// Called after an in-place op, when the result that this node saved has moved to `tensor`.
  void move_saved_result(uint32_t output_nr, const Tensor& tensor);
  /// Called after an in-place op on a view, with the view's new node, which leads here through the node of the view's
  /// base. While that node lives, higher derivatives reach the saved result through it, as in LibTorch, so that the
  /// view and its base see them.
  void set_result_view(const std::shared_ptr<NodeImpl>& view) { result_view_ = view; }
  std::shared_ptr<NodeImpl> result_view() const { return result_view_.lock(); }

  /// Prefetches the memory that lies `link` pointers away: 0 is the node, 1 its lists, 2 its saved tensors, and 3 their
  /// storages and version counters.
  void prefetch(int link) const;
  static constexpr int kLinks = 4;

  /// The call stack that made this node, if that was in anomaly mode.
  const std::string& origin() const { return origin_; }

 protected:
  NodeImpl();
  explicit NodeImpl(uint64_t sequence_nr) : Node(sequence_nr) {}

  /// Makes passes call `check_pass`, even a pass whose inputs are all as deep as `depth`. Call it before `set_edges`.
  void start_checking_passes(uint64_t depth) { checks_passes_ = true, depth_ = depth; }

  void start_working_in_place() { can_work_in_place_ = true; }
  void set_offset(int64_t offset) { offset_ = offset; }

  size_t num_saved() const { return saved_.size(); }
  /// The saved tensor, or its stand-in, after the checks. With `with_history`, a saved result gets this node back.
  Tensor unpack(const Invocation* call, size_t index, bool with_history);
  void lift_saved(NodeKey& key, bool writable) const;

 private:
  friend void destroy_node(NodeImpl* node);

  ShortList<GradSpec> specs_;
  ShortList<SavedTensor> saved_;
  mutable Lock saved_lock_;  // Several threads may run, and release, one node.
  std::weak_ptr<NodeImpl> result_view_;
  LazyHookTable hooks_;
  std::shared_ptr<PassRunner> runner_;
  uint64_t depth_ = 0;
  std::optional<int64_t> offset_;
  bool checks_passes_ = false, can_work_in_place_ = false;
  std::string origin_;
  NodeImpl* next_to_destroy_ = nullptr;
};

/// Every node that is made from now on has at least this `sequence_nr`.
uint64_t next_sequence_nr();

/// Deletes a node, and the nodes that only it kept alive, without recursion: a graph may be millions of nodes deep.
void destroy_node(NodeImpl* node);

template <class T, class... Args>
std::shared_ptr<T> make_node(Args&&... args) {
  return std::shared_ptr<T>(
      new T(std::forward<Args>(args)...), [](NodeImpl* node) { destroy_node(node); }, SmallAllocator<T>());
}

inline NodeImpl* node_of(const Edge& edge) { return static_cast<NodeImpl*>(edge.function.get()); }
inline const GradSpec& spec_of(const Edge& edge) { return node_of(edge)->specs()[edge.input_nr]; }

}  // namespace astern::engine
