#pragma once

#include <memory>
#include <vector>

#include "compiler/dataflow.h"
#include "dispatch/recorder.h"

namespace astern::dispatch {

/// Records the values of one dataflow again in another trace, each when it is first asked for.
class Splice {
 public:
  /// `recorder` and `source` must outlive the splice.
  Splice(Recorder& recorder, const compiler::Dataflow& source);

  /// Declares that `value` is what `fake` holds now, so that it need not be computed.
  void provide(compiler::Value value, const std::shared_ptr<Storage>& fake);

  /// A new fake that holds the value. The value must follow from the values that were provided, without any input of
  /// the source.
  std::shared_ptr<Storage> fake_of(compiler::Value value);

 private:
  Recorder& recorder_;
  const compiler::Dataflow& source_;
  std::vector<compiler::Value> new_names_;
};

}  // namespace astern::dispatch
