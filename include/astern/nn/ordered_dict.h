#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "astern/core/error.h"

#pragma GCC visibility push(default)
namespace astern {

/// A map that keeps its items in the order of insertion. Inserting or erasing invalidates references to items.
template <class Key, class Value>
class OrderedDict {
 public:
  /// `*item` and `item->` reach the value.
  class Item {
   public:
    Item(Key key, Value value) : pair_(std::move(key), std::move(value)) {}

    const Key& key() const { return pair_.first; }
    Value& value() { return pair_.second; }
    const Value& value() const { return pair_.second; }
    const std::pair<Key, Value>& pair() const { return pair_; }
    Value& operator*() { return value(); }
    const Value& operator*() const { return value(); }
    Value* operator->() { return &value(); }
    const Value* operator->() const { return &value(); }

   private:
    std::pair<Key, Value> pair_;
  };
  /// They reach each `Item`, in the order of insertion.
  using Iterator = typename std::vector<Item>::iterator;
  using ConstIterator = typename std::vector<Item>::const_iterator;

  /// `key_description` is what errors call a key.
  explicit OrderedDict(std::string key_description = "Key") : key_description_(std::move(key_description)) {}
  /// Throws if a key is repeated.
  OrderedDict(std::initializer_list<Item> items) : OrderedDict() {
    for (const Item& item : items) insert(item.key(), item.value());
  }

  /// What errors call a key.
  const std::string& key_description() const { return key_description_; }
  /// These take constant time, on average.
  size_t size() const { return items_.size(); }
  bool is_empty() const { return items_.empty(); }
  bool contains(const Key& key) const { return positions_.contains(key); }

  /// In the order of insertion.
  Iterator begin() { return items_.begin(); }
  ConstIterator begin() const { return items_.begin(); }
  Iterator end() { return items_.end(); }
  ConstIterator end() const { return items_.end(); }

  /// Null if the key is not there.
  Value* find(const Key& key) { return contains(key) ? &(*this)[key] : nullptr; }
  const Value* find(const Key& key) const { return contains(key) ? &(*this)[key] : nullptr; }

  /// A value by its key, or an item by its position. These throw if there is none.
  Value& operator[](const Key& key) { return *items_[position_of(key)]; }
  const Value& operator[](const Key& key) const { return *items_[position_of(key)]; }
  Item& operator[](size_t position) { return items_[checked(position)]; }
  const Item& operator[](size_t position) const { return items_[checked(position)]; }
  Item& front() { return items_[checked(0)]; }
  const Item& front() const { return items_[checked(0)]; }
  Item& back() { return items_[checked(0) + size() - 1]; }
  const Item& back() const { return items_[checked(0) + size() - 1]; }

  /// In the order of insertion. All but `items` make copies.
  const std::vector<Item>& items() const { return items_; }
  std::vector<Key> keys() const {
    return collect([](const Item& item) { return item.key(); });
  }
  std::vector<Value> values() const {
    return collect([](const Item& item) { return item.value(); });
  }
  std::vector<std::pair<Key, Value>> pairs() const {
    return collect([](const Item& item) { return item.pair(); });
  }

  /// These add at the end, and throw if a key is already there.
  Value& insert(Key key, Value value) {
    if (!positions_.emplace(key, size()).second) throw Error(describe(key) + " already defined");
    return *items_.emplace_back(std::move(key), std::move(value));
  }
  void update(const OrderedDict& other) {
    for (const Item& item : other) insert(item.key(), item.value());
  }

  /// Keeps the order of the rest, so it takes linear time. Throws if the key is not there.
  void erase(const Key& key) {
    const size_t position = position_of(key);
    positions_.erase(key);
    items_.erase(items_.begin() + position);
    for (size_t later = position; later < size(); ++later) positions_[items_[later].key()] = later;
  }
  /// Keeps the key description.
  void clear() {
    positions_.clear();
    items_.clear();
  }
  /// Makes room for that many items in all.
  void reserve(size_t capacity) {
    positions_.reserve(capacity);
    items_.reserve(capacity);
  }

 private:
  std::string describe([[maybe_unused]] const Key& key) const {
    if constexpr (std::is_convertible_v<Key, std::string>) {
      return key_description_ + " '" + key + "'";
    } else {
      return key_description_;
    }
  }
  size_t position_of(const Key& key) const {
    const auto found = positions_.find(key);
    if (found == positions_.end()) throw Error(describe(key) + " is not defined");
    return found->second;
  }
  size_t checked(size_t position) const {
    if (position < size()) return position;
    throw Error("OrderedDict: there is no item " + std::to_string(position) + " among " + std::to_string(size()));
  }
  template <class Part>
  auto collect(Part part) const {
    std::vector<std::invoke_result_t<Part, const Item&>> parts;
    parts.reserve(size());
    for (const Item& item : items_) parts.push_back(part(item));
    return parts;
  }

  std::vector<Item> items_;
  std::unordered_map<Key, size_t> positions_;
  std::string key_description_;
};

}  // namespace astern
#pragma GCC visibility pop
