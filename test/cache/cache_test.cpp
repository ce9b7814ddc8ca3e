#include "astern/cache/cache.h"

#include <memory>
#include <thread>

#include "cache/programs.h"
#include "test/support/catch.h"

namespace astern::cache {
namespace {

const Field kNode{.name = "node", .describe = unpack, .role = FieldRole::kHeading};
const Field kShape{.name = "shape"};
const Field kHook{.name = "a hook"};

Signature key_of(std::string_view node, IntArrayRef shape) {
  Signature key;
  key.add(kNode, pack(node));
  key.add(kShape, shape);
  return key;
}

Signature key_of(int64_t size) { return key_of("Mm", {size}); }

// Lends the process's cache to one test, empty.
struct EmptyCache {
  EmptyCache() { clear(); }
  ~EmptyCache() {
    clear();
    set_capacity(1024);
  }

  Lru::Item add(int64_t size) { return lru.insert(key_of(size), std::make_shared<int64_t>(size)); }
  bool holds(int64_t size) { return lru.find(key_of(size)) != nullptr; }

  Lru& lru = programs();
};

TEST_CASE("Signatures are equal when their entries are, however they were built") {
  Signature pieces, tail;
  pieces.add(kNode, pack("Mm"));
  tail.add(kShape, {8});
  tail.extend({4});
  pieces.append(tail);
  CHECK(pieces == key_of("Mm", {8, 4}));
  CHECK(pieces.hash() == key_of("Mm", {8, 4}).hash());
  CHECK(pieces.change_from(key_of("Mm", {8, 4})).text.empty());
}

TEST_CASE("The same values split differently make another signature") {
  Signature a = key_of("Mm", {1, 2}), b = key_of("Mm", {1});
  a.add(kShape, {3});
  b.add(kShape, {2, 3});
  CHECK_FALSE(a == b);
}

TEST_CASE("The first difference between signatures is told in words, under its heading") {
  const Signature old = key_of("Mm", {8, 4});
  Signature longer = old;
  longer.add(kHook);
  CHECK(key_of("Mm", {6, 4}).change_from(old).text == "node Mm: shape was [8, 4], now [6, 4]");
  CHECK(key_of("Tanh", {6, 4}).change_from(old).text == "node was Mm, now Tanh");
  CHECK(longer.change_from(old).text == "node Mm: a hook in place of the end");
  CHECK(old.change_from(longer).text == "node Mm: the end in place of a hook");
}

TEST_CASE("Text of any length survives packing") {
  const std::string text = GENERATE("", "a", "12345678", "123456789");
  CHECK(unpack(pack(text)) == text);
}

TEST_CASE_METHOD(EmptyCache, "A full cache drops its least recently used entry") {
  set_capacity(2);
  add(1);
  const Lru::Item second = add(2);
  CHECK(holds(1));
  add(3);
  CHECK_FALSE(holds(2));
  CHECK(second.use_count() == 1);
  CHECK(holds(1));
  CHECK(holds(3));
  CHECK(stats().entries == 2);
  CHECK(stats().evictions == 1);
}

TEST_CASE_METHOD(EmptyCache, "Lowering the capacity evicts at once, and a capacity of 0 keeps nothing") {
  for (int64_t size = 1; size <= 3; ++size) add(size);
  set_capacity(1);
  CHECK(holds(3));
  CHECK(stats().evictions == 2);
  set_capacity(0);
  CHECK(add(4) != nullptr);
  CHECK(stats().entries == 0);
  CHECK_ERROR(set_capacity(-1), "expected 0 or more programs, got -1");
}

TEST_CASE_METHOD(EmptyCache, "Threads that insert under one key all get the first item") {
  Lru::Item theirs;
  std::thread other([&] { theirs = add(1); });
  const Lru::Item ours = add(1);
  other.join();
  CHECK(ours == theirs);
  CHECK(stats().entries == 1);
}

TEST_CASE_METHOD(EmptyCache, "A miss is explained against the entry most like it") {
  CHECK(lru.explain_miss(key_of(1)).text == "the cache is empty");
  add(8);
  lru.insert(key_of("Tanh", {6}), std::make_shared<int>());
  CHECK(lru.explain_miss(key_of(6)).text == "node Mm: shape was [8], now [6]");
}

TEST_CASE_METHOD(EmptyCache, "Clearing frees the entries and zeroes the counts") {
  const std::weak_ptr<const void> item = add(1);
  ++counters().hits;
  CHECK(stats().hits == 1);
  clear();
  CHECK(item.expired());
  CHECK(stats().hits == 0);
  CHECK(stats().entries == 0);
}

TEST_CASE("Each thread has its own last miss") {
  set_last_miss("ours");
  std::thread([] { set_last_miss("theirs"); }).join();
  CHECK(last_miss() == "ours");
}

}  // namespace
}  // namespace astern::cache
