// What a tape holds: its entries, and the memory that they use.
//
// An entry is a primitive or a subprogram. It refers to memory by slots, of three kinds. A new slot is a storage that
// was made on this tape, and has no memory yet. A view is a range of a storage that exists. A number is a scalar. The
// entries are written straight into the signature by which the tape's program is found. Numbers' values and the
// places where inputs start stay out of it, and are inputs of that program. So do the offsets within slots, which
// become inputs once they change; see cache/offsets.h.
#pragma once

#include <memory>
#include <vector>

#include "cache/signature.h"
#include "dispatch/perform.h"
#include "dispatch/subprogram.h"

namespace astern::dispatch {

struct TapeLog {
  TapeLog() { clear(); }

  /// A slot, as one word of the signature.
  struct Slot {
    enum class Kind : uint8_t { kNew, kView, kNumber };

    static Slot in(int64_t word) { return {static_cast<Kind>(word & 3), static_cast<int32_t>(word >> 2)}; }
    int64_t word() const { return int64_t{index} << 2 | static_cast<int64_t>(kind); }

    Kind kind;
    int32_t index;
  };
  /// An operand or a result of an entry. The offset counts from the start of the slot, or in a closed log from that of
  /// a view's input.
  struct Use {
    Slot slot;
    int64_t offset;
    int64_t reach;        // How many elements from there on the entry may touch.
    IntArrayRef strides;  // None for a subprogram's.
  };
  struct Entry {
    std::shared_ptr<const Subprogram> subprogram;  // Null for a primitive,
    int32_t operation;                             // which has this position in `operations`.
    uint32_t first_word;                           // Where its uses start in the signature.
    uint32_t first_use;                            // And where in `offsets`.
    uint32_t num_uses, num_operands;
    bool is_in_backward;
  };

  /// What becomes of a new slot's value.
  enum class Fate : uint8_t { kDropped, kKept, kOnlySaved };
  struct NewStorage {
    std::weak_ptr<Storage> storage;  // Weak, so that a value which nothing else holds need never be stored.
    int64_t size;
    Dtype dtype;
    Device device;
    bool is_used = false;
    Fate fate = Fate::kDropped;               // These two are set by `close`.
    std::shared_ptr<Storage> held = nullptr;  // Null if it is dropped.
  };
  struct HeldStorage {
    std::shared_ptr<Storage> storage;
    int32_t latest_view = -1;
    bool is_written = false;
    /// For a copy of exposed memory in a watched call: where it came from, with the offset in bytes.
    std::shared_ptr<Storage> origin = nullptr;
    int64_t origin_offset = 0;
  };
  struct View {
    int32_t held;
    int32_t previous;  // The view before this one of the same storage, or -1.
    int64_t offset, size;
    Dtype dtype;
    bool is_written = false;
    int32_t input = -1;  // Set by `close`.
  };
  /// An input of the program: one view, or several that overlap in a storage that is written.
  struct Input {
    int32_t held;
    int64_t offset, size;
    Dtype dtype;
    bool is_written_back;  // False also if nothing but the tape holds the storage.
  };
  struct Number {
    int64_t bits;
    Dtype dtype;
    int32_t mark;  // See `Storage::Pending::slot`. It is negative for most numbers.
  };

  static constexpr int kRankBits = 8;

  void add_use(const Use& use) {
    signature.extend({use.slot.word() << kRankBits | std::ssize(use.strides), use.reach});
    signature.extend(use.strides);
    offsets.push_back(use.offset);
  }
  /// The entry's operands, and then its results. A subprogram's inputs and outputs that are empty have no use.
  SmallVector<Use, 8> uses_of(const Entry& entry) const;

  /// After the last entry: finds the inputs and each new slot's fate, and completes the signature.
  void close();
  /// After `close`: appends the offsets of these uses to the numbers.
  void take_as_numbers(ArrayRef<size_t> uses);
  /// Forgets everything, but keeps the lists' memory.
  void clear();

  cache::Signature signature;
  std::vector<Entry> entries;
  std::vector<compiler::Operation> operations;
  std::vector<NewStorage> new_storages;
  std::vector<HeldStorage> held;
  std::vector<View> views;
  std::vector<Number> numbers;
  std::vector<Input> inputs;
  std::vector<int64_t> offsets;     // One for each use.
  std::vector<size_t> moving_uses;  // Those whose offsets are the last of the numbers, in ascending order.
};

}  // namespace astern::dispatch
