// Builds loop nests, and runs them on memory of their own.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <memory>
#include <vector>

#include "astern/core/threads.h"
#include "core/visit_dtype.h"
#include "kernels/cpu/backend.h"
#include "test/support/catch.h"

namespace astern::kernels::test {

using enum Instruction::Kind;

/// The CPU back end of the highest target here that has at most 4, 8 or 16 lanes, or the reference one for 0.
inline Backend& backend_with(int lanes) {
  const auto make = [](int most_lanes) {
    std::vector<cpu::Target> targets = cpu::Target::all();
    std::erase_if(targets,
                  [&](cpu::Target t) { return t.lanes() > most_lanes || t.level() > cpu::Target::host().level(); });
    return cpu::make_backend(targets.back());
  };
  static const std::unique_ptr<Backend> backends[] = {make(4), make(8), make(16)};
  return lanes == 0 ? reference_backend() : *backends[lanes / 8];
}

/// Elements that end at a page which no one may touch, so that a lane past the end crashes the test.
class Data {
 public:
  Data(Dtype dtype, int64_t size) : dtype_(dtype), size_(size) {
    const size_t page = getpagesize(), usable = (bytes() + page - 1) / page * page;
    void* first = mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mapping_.reset(first, [=](void* mapping) { munmap(mapping, usable + page); });
    data_ = static_cast<char*>(first) + usable - bytes();
    mprotect(data_ + bytes(), page, PROT_NONE);
  }

  /// Element `i` is `value(i)`.
  template <class Fn>
  Data(Dtype dtype, int64_t size, const Fn& value) : Data(dtype, size) {
    visit_dtype(dtype, [&]<class T>(T) {
      for (int64_t i = 0; i < size; ++i) at<T>(i) = static_cast<T>(value(i));
    });
  }

  template <class T>
  static Data of(const std::vector<T>& values) {
    return Data(dtype_of<T>(), static_cast<int64_t>(values.size()), [&](int64_t i) { return values[i]; });
  }

  Data clone() const {
    Data copy(dtype_, size_);
    std::memcpy(copy.data_, data_, bytes());
    return copy;
  }

  Dtype dtype() const { return dtype_; }
  int64_t size() const { return size_; }
  Buffer buffer() const { return {data_, size_}; }
  template <class T>
  T& at(int64_t i) const {
    return reinterpret_cast<T*>(data_)[i];
  }
  long double operator[](int64_t i) const {
    return visit_dtype(dtype_, [&]<class T>(T) { return static_cast<long double>(at<T>(i)); });
  }
  std::vector<double> values() const {
    std::vector<double> result;
    for (int64_t i = 0; i < size_; ++i) result.push_back(static_cast<double>((*this)[i]));
    return result;
  }
  bool has_bits_of(const Data& other) const { return std::memcmp(data_, other.data_, bytes()) == 0; }

 private:
  size_t bytes() const { return size_ * elementSize(dtype_); }

  Dtype dtype_;
  int64_t size_;
  std::shared_ptr<void> mapping_;
  char* data_;
};

inline Data counting(Dtype dtype, int64_t size) {
  return Data(dtype, size, [](int64_t i) { return i; });
}

/// A nest, and the contents of its buffers before it runs.
class Nest {
 public:
  explicit Nest(std::initializer_list<int64_t> extents, DimSet reduced = 0) {
    nest.extents = Dims(extents);
    nest.reduced = reduced;
  }

  int16_t access(const Data& data, IntArrayRef strides) {
    data_.push_back(data);
    return nest.add_access(strides);
  }
  int16_t load(const Data& data, IntArrayRef strides) { return add(kLoad, data.dtype(), access(data, strides)); }
  int16_t position(IntArrayRef strides) { return add(kPosition, kInt64, access(Data(kInt64, 0), strides)); }
  int16_t constant(int64_t value) { return load(Data::of<int64_t>({value}), Dims(nest.extents.size())); }
  int16_t convert(int16_t value, Dtype dtype) { return add(kMap, dtype, -1, value); }
  int16_t map(Op op, int16_t a, int16_t b = -1, int16_t c = -1) {
    return nest.add({.dtype = result_dtype(op, dtype(b < 0 ? a : b)), .op = op, .args = {a, b, c}});
  }
  int16_t reduce(Reducer reducer, int16_t value) {
    return nest.add({.kind = kReduce, .dtype = dtype(value), .reducer = reducer, .args = {value, -1, -1}});
  }
  /// Into a new buffer.
  void store(int16_t value, IntArrayRef strides) {
    add(kStore, dtype(value), access(Data(dtype(value), span(strides)), strides), value);
  }
  int16_t add(Instruction::Kind kind, Dtype dtype, int16_t access, int16_t a = -1, int16_t b = -1) {
    return nest.add({.kind = kind, .dtype = dtype, .access = access, .args = {a, b, -1}});
  }

  Dtype dtype(int16_t value) const { return nest.body[value].dtype; }
  int64_t span(IntArrayRef strides) const {
    int64_t last = 0;
    for (size_t loop = 0; loop < strides.size(); ++loop) last += (nest.extents[loop] - 1) * strides[loop];
    return std::max<int64_t>(last + 1, 0);
  }

  /// Gives all the buffers afterwards.
  std::vector<Data> run_for_all(Backend& backend) const {
    std::vector<Data> copies;
    std::vector<Buffer> buffers;
    for (const Data& data : data_) buffers.push_back(copies.emplace_back(data.clone()).buffer());
    backend.run(nest, buffers);
    return copies;
  }
  /// Gives the last buffer afterwards.
  Data run(Backend& backend) const { return run_for_all(backend).back(); }

  LoopNest nest;

 private:
  std::vector<Data> data_;
};

/// `op` of each position of equally long operands.
inline Data map_all(Backend& backend, Op op, const std::vector<Data>& operands) {
  Nest nest({operands[0].size()});
  std::array<int16_t, 3> args{-1, -1, -1};
  for (size_t i = 0; i < operands.size(); ++i) args[i] = nest.load(operands[i], {1});
  nest.store(nest.map(op, args[0], args[1], args[2]), {1});
  return nest.run(backend);
}

/// What `work` gives on this many threads.
template <class Work>
auto with_threads(int count, const Work& work) {
  const std::shared_ptr<void> restore(nullptr, [before = get_num_threads()](void*) { set_num_threads(before); });
  set_num_threads(count);
  return work();
}

}  // namespace astern::kernels::test
