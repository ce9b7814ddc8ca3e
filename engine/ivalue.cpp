#include "astern/engine/ivalue.h"

#include <array>

#include "core/check.h"

namespace astern {
namespace {

// An empty list from Python has no type, and so serves as one of any.
bool is_untyped_empty(const IValue::Value& value) {
  const auto* list = std::get_if<List<IValue>>(&value);
  return list != nullptr && list->empty();
}

template <class T>
const List<T>& empty_list() {
  static const List<T>& none = *new List<T>;
  return none;
}

}  // namespace

IValue::IValue(const Scalar& value) {
  if (value.isBoolean()) {
    value_ = value.toBool();
  } else if (value.isFloatingPoint()) {
    value_ = value.toDouble();
  } else {
    value_ = value.toLong();
  }
}

bool IValue::toBool() const { return as<bool>("toBool"); }
int64_t IValue::toInt() const { return as<int64_t>("toInt"); }
double IValue::toDouble() const { return as<double>("toDouble"); }
const std::string& IValue::toStringRef() const { return as<std::string>("toStringRef"); }
Device IValue::toDevice() const { return as<Device>("toDevice"); }
const Tensor& IValue::toTensor() const { return as<Tensor>("toTensor"); }
const List<bool>& IValue::toBoolList() const {
  return is_untyped_empty(value_) ? empty_list<bool>() : as<List<bool>>("toBoolList");
}
const List<int64_t>& IValue::toIntList() const {
  return is_untyped_empty(value_) ? empty_list<int64_t>() : as<List<int64_t>>("toIntList");
}
const List<double>& IValue::toDoubleList() const {
  return is_untyped_empty(value_) ? empty_list<double>() : as<List<double>>("toDoubleList");
}
const List<Tensor>& IValue::toTensorList() const {
  return is_untyped_empty(value_) ? empty_list<Tensor>() : as<List<Tensor>>("toTensorList");
}

IValue::IValue(std::shared_ptr<const ivalue::Tuple> tuple) {
  if (!tuple) fail("IValue: the tuple is null");
  value_ = std::move(tuple);
}

IValue IValue::tuple_of(std::vector<IValue> items) { return ivalue::Tuple::create(std::move(items)); }
std::shared_ptr<const ivalue::Tuple> IValue::toTuple() const {
  return as<std::shared_ptr<const ivalue::Tuple>>("toTuple");
}
GenericDict IValue::toGenericDict() const { return *as<std::shared_ptr<const GenericDict>>("toGenericDict"); }

List<IValue> IValue::toList() const {
  const auto widened = [](const auto& list) { return List<IValue>(list.begin(), list.end()); };
  if (isBoolList()) return widened(toBoolList());
  if (isIntList()) return widened(toIntList());
  if (isDoubleList()) return widened(toDoubleList());
  return isTensorList() ? widened(toTensorList()) : as<List<IValue>>("toList");
}

bool IValue::operator==(const IValue& other) const {
  if (value_.index() != other.value_.index()) return false;
  if (isString()) return toStringRef() == other.toStringRef();
  if (isDevice()) return toDevice() == other.toDevice();
  if (isInt()) return toInt() == other.toInt();
  return isScalar() ? toScalar().toDouble() == other.toScalar().toDouble() : isNone();
}

Scalar IValue::toScalar() const {
  if (isBool()) return toBool();
  if (isInt()) return toInt();
  return as<double>("toScalar");
}

Dtype IValue::toScalarType() const {
  const int64_t code = as<int64_t>("toScalarType");
  if (code < 0 || code >= static_cast<int64_t>(kNumDtypes)) fail("toScalarType: {} is not the number of a dtype", code);
  return static_cast<Dtype>(code);
}

MemoryFormat IValue::toMemoryFormat() const {
  const int64_t code = as<int64_t>("toMemoryFormat");
  if (code < 0 || code > static_cast<int64_t>(MemoryFormat::ChannelsLast))
    fail("toMemoryFormat: {} is not the number of a format", code);
  return static_cast<MemoryFormat>(code);
}

std::string IValue::tagKind() const {
  constexpr std::array kNames{"None",       "Bool",        "Int",      "Double",     "String",
                              "Device",     "Tensor",      "BoolList", "IntList",    "DoubleList",
                              "TensorList", "GenericList", "Tuple",    "GenericDict"};
  static_assert(kNames.size() == std::variant_size_v<Value>);
  return kNames[value_.index()];
}

void IValue::refuse(std::string_view op) const {
  fail("{}: the value is of the kind {}{}", op, tagKind(), isNone() ? ". Was it saved under another key?" : "");
}

}  // namespace astern
