#include "dispatch/splice.h"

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
  }

  Storages run() {
    recorder_.reserve(source_.nodes.size());
    for (Value value = 0; value < source_.size(); ++value) {
      if (ranges_[value].value == kNoValue) ranges_[value] = {recorder_.add(translated(source_.nodes[value])), 0};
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
  };

  Value& contents_of(size_t argument) const { return (*arguments_[argument].storage)->placeholder()->value; }
  int64_t size_of(Value recorded) const { return recorder_.dataflow().nodes[recorded].size; }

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

  // A recorded value that holds this value of the source, and nothing else.
  Value whole(Value value) {
    Range& range = ranges_[value];
    if (range.moving != nullptr || size_of(range.value) != source_.nodes[value].size)
      range = {recorder_.add(translated(copy_of(source_, value))), 0};
    return range.value;
  }

  void write_back(int32_t input, Value value) {
    Value& contents = contents_of(input);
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
