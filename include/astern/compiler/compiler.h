#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace astern {

namespace compiler {
struct GraphImpl;
struct ProgramImpl;
}  // namespace compiler

/// What a trace recorded: arithmetic, cut into segments by calls to hooks and custom functions. Immutable.
class Graph {
 public:
  explicit Graph(std::shared_ptr<const compiler::GraphImpl> impl) : impl_(std::move(impl)) {}

  /// The primitive operations, not counting inputs and constants.
  int64_t num_nodes() const;
  /// The hooks that were lifted to inputs. Those whose arithmetic was inlined do not count.
  int64_t num_hooks() const;

  std::string to_string() const;
  /// In Graphviz's language.
  std::string to_dot() const;

  const std::shared_ptr<const compiler::GraphImpl>& impl() const { return impl_; }

 private:
  std::shared_ptr<const compiler::GraphImpl> impl_;
};

/// A compiled Graph. Immutable, and so may run on any number of threads at once.
class Program {
 public:
  explicit Program(std::shared_ptr<const compiler::ProgramImpl> impl) : impl_(std::move(impl)) {}

  /// The launches in one run: fused loops, matrix products and copies.
  int64_t num_kernels() const;
  /// The calls to lifted hooks in one run.
  int64_t num_hook_calls() const;

  std::string to_string() const;
  /// In Graphviz's language.
  std::string to_dot() const;

  const std::shared_ptr<const compiler::ProgramImpl>& impl() const { return impl_; }

 private:
  std::shared_ptr<const compiler::ProgramImpl> impl_;
};

/// Turns a Graph into a Program. Derive from it to wrap the built-in compilers, or to choose between them.
class Compiler {
 public:
  virtual ~Compiler() = default;

  /// Called on a cache miss, from the thread that misses or from the background. Must return a Program compiled from
  /// this very `graph`.
  virtual std::shared_ptr<const Program> compile(const Graph& graph) = 0;
};

/// Fuses, and generates machine code.
std::shared_ptr<Compiler> native_compiler();

/// Fuses in the same way, but interprets each kernel with every access bounds-checked. Slow.
std::shared_ptr<Compiler> reference_compiler();

}  // namespace astern
