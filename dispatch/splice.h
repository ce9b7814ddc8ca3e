#pragma once

#include <memory>
#include <vector>

#include "compiler/dataflow.h"
#include "dispatch/recorder.h"

namespace astern::dispatch {

/// Records the values of one dataflow again in another trace, each when it is first asked for.
class Splice {
 public:
  /// Both must outlive it.
  Splice(Recorder& recorder, const compiler::Dataflow& source);

  /// The value need not be computed: it is what this fake holds now.
  void provide(compiler::Value value, const std::shared_ptr<Storage>& fake);

  /// A new fake that holds the value. It must follow from those provided, without any input of the source.
  std::shared_ptr<Storage> fake_of(compiler::Value value);

 private:
  Recorder& recorder_;
  const compiler::Dataflow& source_;
  std::vector<compiler::Value> new_names_;
};

}  // namespace astern::dispatch
