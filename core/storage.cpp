#include "core/storage.h"

#include <cstring>

#include "core/visit_dtype.h"

namespace astern {

Storage::Storage(const Scalar& value)
    : data_(&number_), bytes_(static_cast<int64_t>(elementSize(value.type()))), is_number_(true) {
  visit_dtype(value.type(), [&]<class T>(T) {
    const T element = value.to<T>();
    std::memcpy(data_, &element, sizeof element);
  });
}

}  // namespace astern
