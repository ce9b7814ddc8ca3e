#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "astern/compiler/ir.h"

#pragma GCC visibility push(default)
namespace astern {

namespace compiler {
struct GraphImpl;
struct ProgramImpl;
}  // namespace compiler

/// What a trace recorded: arithmetic, cut into segments by calls to hooks and custom functions. Immutable.
class Graph {
 public:
  /// For the library, which hands graphs to `Compiler::compile`.
  explicit Graph(std::shared_ptr<const compiler::GraphImpl> impl) : impl_(std::move(impl)) {}

  /// The primitive operations, not counting inputs and constants.
  int64_t num_nodes() const;
  /// The hooks that were lifted to inputs. Those whose arithmetic was inlined do not count.
  int64_t num_hooks() const;

  /// The whole graph as plain data, made anew on each call. What no result needs is left out, unless it can throw.
  std::vector<ir::Segment> segments() const;

  /// A listing for people: segment by segment, a line for each operation.
  std::string to_string() const;
  /// In Graphviz's language.
  std::string to_dot() const;

  /// The library's own view of the graph.
  const std::shared_ptr<const compiler::GraphImpl>& impl() const { return impl_; }

 private:
  std::shared_ptr<const compiler::GraphImpl> impl_;
};

/// A compiled Graph. Immutable, and so may run on any number of threads at once.
class Program {
 public:
  /// For the library. Get one from a built-in `Compiler`, from `make_program`, or from `last_program`.
  explicit Program(std::shared_ptr<const compiler::ProgramImpl> impl) : impl_(std::move(impl)) {}

  /// The launches in one run: fused loops, matrix products and copies. A `SegmentFunction` counts as none.
  int64_t num_kernels() const;
  /// The calls to lifted hooks in one run.
  int64_t num_hook_calls() const;

  /// A listing for people: kernel by kernel, with where each value is stored.
  std::string to_string() const;
  /// In Graphviz's language.
  std::string to_dot() const;

  /// The library's own view of the program.
  const std::shared_ptr<const compiler::ProgramImpl>& impl() const { return impl_; }

 private:
  std::shared_ptr<const compiler::ProgramImpl> impl_;
};

/// Turns a Graph into a Program. Derive from it to wrap the built-in compilers, to choose between them, or to run
/// segments with your own code by `make_program`.
class Compiler {
 public:
  /// A compiler that is new, copied or assigned to shares no cached programs with any other.
  Compiler();
  Compiler(const Compiler& /*other*/) : Compiler() {}
  Compiler& operator=(const Compiler& other);
  virtual ~Compiler() = default;

  /// Called on a cache miss, from the thread that misses or from the background. Must return a Program compiled from
  /// this very `graph`.
  virtual std::shared_ptr<const Program> compile(const Graph& graph) = 0;

  /// What the cache knows it by. No other compiler has had this number.
  int64_t number() const { return number_; }

 private:
  int64_t number_;
};

/// Fuses, and generates machine code.
std::shared_ptr<Compiler> native_compiler();

/// Fuses in the same way, but interprets each kernel with every access bounds-checked. Slow.
std::shared_ptr<Compiler> reference_compiler();

/// For code with an effect that a program could not repeat, such as sending a message. It does nothing unless it is
/// called in a frozen function or a traced hook. That then runs as ordinary code on every call, and the log says
/// that it `action`, such as "sends a message".
void forbid_tracing(std::string_view action);

}  // namespace astern
#pragma GCC visibility pop
