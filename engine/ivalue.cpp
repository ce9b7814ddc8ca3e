#include "astern/engine/ivalue.h"

#include <array>

#include "core/check.h"

namespace astern {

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
const List<bool>& IValue::toBoolList() const { return as<List<bool>>("toBoolList"); }
const List<int64_t>& IValue::toIntList() const { return as<List<int64_t>>("toIntList"); }
const List<double>& IValue::toDoubleList() const { return as<List<double>>("toDoubleList"); }
const List<Tensor>& IValue::toTensorList() const { return as<List<Tensor>>("toTensorList"); }

Scalar IValue::toScalar() const {
  if (isBool()) return toBool();
  if (isInt()) return toInt();
  return as<double>("toScalar");
}

Dtype IValue::toScalarType() const {
  const int64_t code = as<int64_t>("toScalarType");
  if (code < 0 || code > static_cast<int64_t>(kFloat64)) fail("toScalarType: {} is not the number of a dtype", code);
  return static_cast<Dtype>(code);
}

MemoryFormat IValue::toMemoryFormat() const {
  const int64_t code = as<int64_t>("toMemoryFormat");
  if (code < 0 || code > static_cast<int64_t>(MemoryFormat::ChannelsLast))
    fail("toMemoryFormat: {} is not the number of a format", code);
  return static_cast<MemoryFormat>(code);
}

std::string IValue::tagKind() const {
  constexpr std::array kNames{"None",   "Bool",     "Int",     "Double",     "String",    "Device",
                              "Tensor", "BoolList", "IntList", "DoubleList", "TensorList"};
  static_assert(kNames.size() == std::variant_size_v<Value>);
  return kNames[value_.index()];
}

void IValue::refuse(std::string_view op) const {
  fail("{}: the value is of the kind {}{}", op, tagKind(), isNone() ? ". Was it saved under another key?" : "");
}

}  // namespace astern
