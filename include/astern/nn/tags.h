// Named choices, such as `kSum`. Each has a type of its own, so an option accepts exactly those in its `std::variant`.
#pragma once

#include <string>
#include <variant>

#define ASTERN_TAG(name)                          \
  namespace enumtype {                            \
  struct name {                                   \
    static constexpr const char* kName = #name;   \
    friend bool operator==(name, name) = default; \
  };                                              \
  }                                               \
  inline constexpr enumtype::name name

#pragma GCC visibility push(default)
namespace astern {

// Reductions.
ASTERN_TAG(kNone);
ASTERN_TAG(kMean);
ASTERN_TAG(kSum);
ASTERN_TAG(kBatchMean);
ASTERN_TAG(kMax);

// Whether an initialisation keeps the variance of the forward pass or of the backward pass.
ASTERN_TAG(kFanIn);
ASTERN_TAG(kFanOut);

// Layers and activations, such as what follows a layer that is being initialised.
ASTERN_TAG(kLinear);
ASTERN_TAG(kConv1D);
ASTERN_TAG(kConv2D);
ASTERN_TAG(kConv3D);
ASTERN_TAG(kConvTranspose1D);
ASTERN_TAG(kConvTranspose2D);
ASTERN_TAG(kConvTranspose3D);
ASTERN_TAG(kSigmoid);
ASTERN_TAG(kTanh);
ASTERN_TAG(kReLU);
ASTERN_TAG(kLeakyReLU);
ASTERN_TAG(kGELU);
ASTERN_TAG(kSiLU);
ASTERN_TAG(kMish);

// How much a convolution pads.
ASTERN_TAG(kValid);
ASTERN_TAG(kSame);

// What lies beyond an edge.
ASTERN_TAG(kZeros);
ASTERN_TAG(kConstant);
ASTERN_TAG(kReflect);
ASTERN_TAG(kReplicate);
ASTERN_TAG(kCircular);
ASTERN_TAG(kBorder);
ASTERN_TAG(kReflection);

// Interpolations, with `kLinear`.
ASTERN_TAG(kNearest);
ASTERN_TAG(kNearestExact);
ASTERN_TAG(kBilinear);
ASTERN_TAG(kBicubic);
ASTERN_TAG(kTrilinear);
ASTERN_TAG(kArea);

// Recurrent layers.
ASTERN_TAG(kRNN_TANH);
ASTERN_TAG(kRNN_RELU);
ASTERN_TAG(kLSTM);
ASTERN_TAG(kGRU);

namespace enumtype {

/// The name of the choice, as in "kSum".
template <class... Tags>
std::string get_enum_name(const std::variant<Tags...>& choice) {
  constexpr const char* names[] = {Tags::kName...};
  return names[choice.index()];
}

}  // namespace enumtype
}  // namespace astern
#pragma GCC visibility pop

#undef ASTERN_TAG
