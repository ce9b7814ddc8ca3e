#include "dispatch/splice.h"

#include <algorithm>
#include <utility>

#include "dispatch/windows.h"

namespace astern::dispatch {
namespace {

using namespace compiler;

class Splice {
 public:
  Splice(Recorder& recorder, const Dataflow& source, ArrayRef<Argument> arguments, ArrayRef<MovingInput> moving)
      : recorder_(recorder), source_(source), arguments_(arguments), ranges_(source.nodes.size()) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].storage != nullptr) ranges_[source.inputs[i]] = {contents_of(i), arguments[i].offset};
    }
    for (const MovingInput& input : moving) ranges_[source.inputs[input.input]].moving = &input;
    for (const auto& [input, value] : source.write_backs) {
      Value first = value;
      while (source.nodes[first].has_base()) first = source.nodes[first].base;
      if (first == value || first != source.inputs[input] || !has_storage_to_itself(input)) continue;
      for (Value link = value; link != first; link = source.nodes[link].base)
        ranges_[link].changes = contents_of(input);
    }
  }

  Storages run() {
    recorder_.reserve(source_.nodes.size());
    for (Value value = 0; value < source_.size(); ++value) {
      if (ranges_[value].changes != kNoValue) {
        add_change(value);
      } else if (ranges_[value].value == kNoValue) {
        ranges_[value] = {recorder_.add(translated(source_.nodes[value])), 0};
      }
    }
    Storages outputs;
    for (const Value output : source_.outputs) {
      const Node& node = source_.nodes[output];
      outputs.push_back(make_fake(recorder_, node.dtype, node.size, node.device));
      outputs.back()->placeholder()->value = whole(output);
    }
    for (const auto& [input, value] : source_.write_backs) {
      if (arguments_[input].storage != nullptr) write_back(input, value);
    }
    return outputs;
  }

 private:
  // Where a value of the source lies in the recorder's dataflow. An input may be only a part of a value there.
  struct Range {
    Value value = kNoValue;
    int64_t offset = 0;
    const MovingInput* moving = nullptr;
    Value changes = kNoValue;  // Set for the updates of an input that is written back: what its storage held at first.
  };

  Value& contents_of(size_t argument) const { return (*arguments_[argument].storage)->placeholder()->value; }
  int64_t size_of(Value recorded) const { return recorder_.dataflow().nodes[recorded].size; }

  bool has_storage_to_itself(size_t argument) const {
    const auto* own = arguments_[argument].storage;
    const auto shares = [&](const Argument& other) { return other.storage != nullptr && *other.storage == *own; };
    return own != nullptr && std::ranges::count_if(arguments_, shares) == 1;
  }

  Node translated(Node node) {
    if (node.is<kind::Input>()) node.kind = kind::Empty{};
    for (size_t i = 0; i < node.operands.size(); ++i) {
      auto& [value, region] = node.operands[i];
      const Range& range = ranges_[value];
      if (range.moving == nullptr) {
        region.offset += range.offset;
        value = range.value;
      } else if (node.is<kind::Gather>() && i > 0) {
        value = whole(value);
      } else {
        const Window window(range.moving->whole, range.moving->offset, node.sizes_of(i), region);
        node.operands[i] = {window.copy().storage()->placeholder()->value, window.region()};
      }
    }
    if (node.has_base()) node.base = whole(node.base);
    return node;
  }

  // The update goes to the input's whole storage, so that the input need not be copied out and back.
  void add_change(Value value) {
    Node node = source_.nodes[value];
    const Range base = ranges_[std::exchange(node.base, kNoValue)];
    node = translated(std::move(node));
    node.base = base.value;
    node.size = size_of(base.value);
    node.result.offset += base.offset;
    // The base may have been copied out, for some other use.
    const bool is_in_place = node.size == size_of(ranges_[value].changes);
    ranges_[value] = {recorder_.add(std::move(node)), base.offset, nullptr,
                      is_in_place ? ranges_[value].changes : kNoValue};
  }

  // A recorded value that holds this value of the source, and nothing else.
  Value whole(Value value) {
    Range& range = ranges_[value];
    if (range.moving != nullptr || size_of(range.value) != source_.nodes[value].size)
      range = {recorder_.add(translated(copy_of(source_, value))), 0};
    return range.value;
  }

  void write_back(int32_t input, Value value) {
    Value& contents = contents_of(input);
    if (ranges_[value].changes == contents) {
      contents = ranges_[value].value;
      return;
    }
    if (size_of(contents) == source_.nodes[value].size) {
      contents = whole(value);
      return;
    }
    Node update = translated(copy_of(source_, value));
    update.kind = kind::Update{};
    update.size = size_of(contents);
    update.result.offset = arguments_[input].offset;
    update.base = contents;
    contents = recorder_.add(std::move(update));
  }

  Recorder& recorder_;
  const Dataflow& source_;
  ArrayRef<Argument> arguments_;
  std::vector<Range> ranges_;
};

}  // namespace

Storages splice(Recorder& recorder, const Dataflow& source, ArrayRef<Argument> arguments,
                ArrayRef<MovingInput> moving) {
  return Splice(recorder, source, arguments, moving).run();
}

}  // namespace astern::dispatch
