#include "kernels/cpu/emit_math.h"

#include <algorithm>
#include <limits>
#include <numbers>
#include <vector>

#include "core/check.h"

namespace astern::kernels::cpu::math {
namespace {

using ir::Value;
using ir::Values;
using Terms = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// What differs between the two dtypes. Polynomials start with the constant term. They are minimax fits by Lawson's
/// iteration, weighted by their effect on the result, and refitted after each coefficient was rounded.
struct FloatFormat {
  Dtype integer;
  int fraction_bits;
  int bias;
  double smallest_normal;
  double exp_low, exp_high;  // Past these, exp is 0 and infinity.
  double trig_limit;         // Up to this, `half_pi` has enough bits.
  double erf_limit;          // From here on, erf rounds to 1.
  Terms ln2, half_pi;        // As sums of ever smaller parts.
  Terms exp;                 // (e^r - 1 - r) / r^2, for |r| <= ln(2) / 2.
  Terms log;                 // (2 atanh(s) - 2 s) / s^3, in s^2, for |s| <= 3 - sqrt(8).
  Terms sin, cos;            // (sin(r) - r) / r^3 and (cos(r) - 1) / r^2, in r^2, for |r| <= pi / 4.
  Terms erf;                 // erf(x) / x - 1, in x^2, for |x| <= 1.
  Terms log_erfc;            // log(erfc(x)), in x - 1, for 1 <= x <= erf_limit.
};

FloatFormat float32_format() {
  return {
      .integer = kInt32,
      .fraction_bits = 23,
      .bias = 127,
      .smallest_normal = 0x1p-126,
      .exp_low = -104,
      .exp_high = 89,
      .trig_limit = 0x1p16,
      .erf_limit = 4,
      .ln2 = {0x1.62e43p-1, -0x1.05c61p-29},
      .half_pi = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
      .exp = {0.5, 0.16666538, 0.04166644, 0.008367293, 0.0013937358},
      .log = {0.66666776, 0.3997758, 0.29870942},
      .sin = {-0.16666654, 0.008332096, -0.00019505629},
      .cos = {-0.5, 0.041666646, -0.001388729, 2.4428404e-05},
      .erf = {0.12837917, -0.3761263, 0.11283619, -0.026855174, 0.0051908446, -0.0008031836, 7.9241305e-05},
      .log_erfc = {-1.8496056, -2.6389647, -0.84314156, -0.041408937, 0.009733048, -0.0017068648, 0.00015338667},
  };
}

FloatFormat float64_format() {
  return {
      .integer = kInt64,
      .fraction_bits = 52,
      .bias = 1023,
      .smallest_normal = 0x1p-1022,
      .exp_low = -746,
      .exp_high = 710,
      .trig_limit = 0x1p30,
      .erf_limit = 6,
      .ln2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56},
      .half_pi = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110},
      .exp = {0.5, 0.16666666666666677, 0.041666666666666685, 0.00833333333332117, 0.0013888888888872715,
              0.00019841269887769787, 2.4801587351301813e-05, 2.7557242165683887e-06, 2.7557249363530104e-07,
              2.5109864107201086e-08, 2.0922690676120665e-09},
      .log = {0.6666666666666735, 0.399999999994106, 0.2857142874321554, 0.2222219849280021, 0.18183568363068825,
              0.1531394940016209, 0.14796949830975709},
      .sin = {-0.1666666666666662, 0.008333333333319776, -0.00019841269827690407, 2.755731295277674e-06,
              -2.5050641600462396e-08, 1.5889999260592082e-10},
      .cos = {-0.5, 0.04166666666666658, -0.0013888888888870844, 2.4801587287382762e-05, -2.7557313733287704e-07,
              2.087563768328615e-09, -1.1355153287224414e-11},
      .erf = {0.1283791670955126, -0.3761263890318388, 0.11283791670959031, -0.026866170645673905,
              0.0052239776296169145, -0.000854832721899325, 0.00012055338827561879, -1.4925763199431398e-05,
              1.6463474900264822e-06, -1.637466356694375e-07, 1.4813062078846748e-08, -1.1930976035698427e-09,
              6.851208069841615e-11},
      .log_erfc = {-1.8496055099332482, -2.6389675142347895, -0.8431072563586854, -0.0415610980407298,
                   0.010033825355660185, -0.0019779024090710094, 0.00023732167440225637, 2.6280572260293225e-05,
                   -2.716536051214169e-05, 9.619264776173643e-06, -2.0723302749017783e-06, 1.5411059983113549e-07,
                   9.010510128964691e-08, -4.840769112113125e-08, 1.3627616674192721e-08, -2.544613439794196e-09,
                   3.1534478563196137e-10, -2.358969533360749e-11, 8.065596934379606e-13},
  };
}

const FloatFormat& format_of(const Value& x) {
  static const auto& formats = *new std::vector{float32_format(), float64_format()};
  return formats[x.dtype() == kFloat64];
}

Value polynomial(const Terms& terms, const Value& x) {
  Value sum = terms.back();
  for (size_t i = terms.size() - 1; i-- > 0;) sum = fma(sum, x, terms[i]);
  return sum;
}

// These two keep NaN.
Value at_most(const Value& x, double limit) { return select(x > limit, limit, x); }
Value at_least(const Value& x, double limit) { return select(x < limit, limit, x); }

/// x = multiple * period + rest.
struct RangeReduction {
  Value multiple;  // An integer.
  Value rest;      // At most about half a period from zero.
};

RangeReduction reduce(const Value& x, const Terms& period) {
  const FloatFormat& format = format_of(x);
  // Adding this rounds to a whole number, which then fills the low bits.
  const Value shifter = x.like(1.5 * static_cast<double>(int64_t{1} << format.fraction_bits));
  const Value shifted = fma(x, 1 / (period[0] + period[1]), shifter);
  const Value multiple = shifted - shifter;
  Value rest = x;
  for (const double part : period) rest = fma(multiple, -part, rest);
  return {bit_cast(shifted, format.integer) - bit_cast(shifter, format.integer), rest};
}

/// e^x = 2^exponent * (1 + excess).
struct Exponential {
  explicit Exponential(const Value& x) : Exponential(reduce(x, format_of(x).ln2)) {}
  explicit Exponential(const RangeReduction& x)
      : exponent(x.multiple), excess(fma(x.rest * x.rest, polynomial(format_of(x.rest).exp, x.rest), x.rest)) {}

  /// 2^n, where `n` must be the exponent of a normal number.
  Value power_of_two(const Value& n) const {
    const FloatFormat& format = format_of(excess);
    return bit_cast((n + format.bias) << format.fraction_bits, excess.dtype());
  }

  /// e^x - 1, for an x of moderate size.
  Value less_one() const {
    const Value scale = power_of_two(exponent);
    return fma(scale, excess, scale - 1);
  }

  Value exponent, excess;
};

/// log(u) + correction, for a correction below u's last place.
Value log_plus(const Value& u, const Value& correction) {
  const FloatFormat& format = format_of(u);
  const Value is_denormal = u < format.smallest_normal;
  const Value bits = bit_cast(select(is_denormal, u * 0x1p54, u), format.integer);

  // u = 2^k * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const Value exponent = (bits - bit_cast(u.like(std::numbers::sqrt2 / 2), format.integer)) >> format.fraction_bits;
  const Value f = bit_cast(bits - (exponent << format.fraction_bits), u.dtype()) - 1;
  const Value scaled_k = cast(cast(exponent, kInt32), u.dtype());
  const Value k = select(is_denormal, scaled_k - 54, scaled_k);

  // log(1 + f) = 2 atanh(s), and 2 s = f - s f, which leaves the rounding of s only in the smaller term.
  const Value s = f / (f + 2);
  const Value z = s * s;
  const Value small_terms = fma(s, fma(z, polynomial(format.log, z), -f), fma(k, format.ln2[1], correction));
  const Value result = fma(k, format.ln2[0], f + small_terms);

  const Value special = select(equal(u, 0), -kInfinity, select(u < 0, kNan, u));
  return select((u > 0) & (u < kInfinity), result, special);
}

/// Calls libm for each lane.
Value call_libm(std::string name, ArrayRef<Value> args) {
  if (args[0].dtype() == kFloat32) name += 'f';
  const Value* vector = std::ranges::find_if(args, &Value::is_vector);
  if (vector == args.end()) return call(name, args);
  return loop(0, cast(vector->like(vector->lanes()), kInt64), 1, {*vector},
              [&](const Value& lane, const Values& result) {
                Values scalars;
                for (const Value& arg : args) scalars.push_back(lane_of(arg, lane));
                return Values{with_lane(result[0], lane, call(name, scalars))};
              })[0];
}

/// 2^exponent * (1 + excess). The power of two is applied as two factors, so that the result can be denormal or
/// infinite.
Value assembled(const Exponential& e) {
  const Value half = e.exponent >> 1;
  const Value scale = e.power_of_two(half);
  return fma(scale, e.excess, scale) * e.power_of_two(e.exponent - half);
}

enum Wave : uint8_t { kSine, kCosine };  // The value is the phase, in quarter turns ahead of the sine.

/// Computes the sine of x, its cosine, or both, which share most of their work.
Values waves(const Value& x, std::initializer_list<Wave> wanted) {
  const FloatFormat& format = format_of(x);
  const auto [multiple, r] = reduce(x, format.half_pi);
  const Value z = r * r;
  const Value sine = fma(r * z, polynomial(format.sin, z), r);
  const Value cosine = fma(z, polynomial(format.cos, z), 1);
  Values near;
  for (const Wave wave : wanted) {
    const Value quadrant = multiple + static_cast<int>(wave);
    const Value magnitude = select(equal(quadrant & 1, 0), sine, cosine);
    const Value value = select(equal(quadrant & 2, 0), magnitude, -magnitude);
    near.push_back(wave == kSine ? select(equal(x, 0), x, value) : value);
  }

  const Value is_far = abs(x) > format.trig_limit;
  const auto ask_libm = [&] {
    Values all;
    for (const Wave wave : wanted) {
      all.push_back(select(is_far, call_libm(wave == kSine ? "sin" : "cos", x), near[all.size()]));
    }
    return all;
  };
  return when(any(is_far), near, ask_libm, ir::Odds::kRare);
}

// Calls SLEEF's vector function of that name, whose bound on the error is that many tenths of an ULP. Scalars go
// through the same code.
Value call_sleef(const std::string& name, int bound, ArrayRef<Value> args) {
  const int lanes = std::ranges::max(args, {}, &Value::lanes).lanes(), native = register_lanes(args[0]);
  const auto on_half = [&](int which) {
    Values halves;
    for (const Value& arg : args) halves.push_back(arg.is_vector() ? half_of(arg, which) : arg);
    return call_sleef(name, bound, halves);
  };
  if (lanes > native) return joined(on_half(0), on_half(1));
  Values whole;
  for (Value arg : args) {
    while (arg.lanes() < native) arg = arg.is_vector() ? joined(arg, arg) : broadcast(arg, native);
    whole.push_back(arg);
  }
  Value result =
      call(fmt::format("Sleef_{}{}{}_u{}", name, args[0].dtype() == kFloat32 ? 'f' : 'd', native, bound), whole);
  while (result.lanes() > lanes) result = half_of(result, 0);
  return result;
}

}  // namespace

Value exp(const Value& x) {
  const FloatFormat& format = format_of(x);
  // Underflow is slow in hardware, and a masked softmax is full of it, so such lanes compute e^0.
  const Value vanishes = x < format.exp_low;
  return select(vanishes, 0, assembled(Exponential(select(vanishes, 0, at_most(x, format.exp_high)))));
}

Value exp2(const Value& x) {
  const FloatFormat& format = format_of(x);
  const Value vanishes = x < format.exp_low / std::numbers::ln2;
  const auto [multiple, rest] = reduce(select(vanishes, 0, at_most(x, format.bias + 1)), {1, 0});
  return select(vanishes, 0, assembled(Exponential({multiple, fma(rest, format.ln2[0], rest * format.ln2[1])})));
}

Value expm1(const Value& x) {
  const Exponential e(at_least(at_most(x, format_of(x).exp_high), -40));
  // The scale itself may overflow where the result does not.
  const Value half_scale = e.power_of_two(e.exponent - 1);
  const Value large = 2 * fma(half_scale, e.excess, half_scale - 0.5);
  return copysign(select(equal(e.exponent, 0), e.excess, large), x);
}

Value log(const Value& x) { return log_plus(x, x.like(0)); }

Value log1p(const Value& x) {
  const Value u = 1 + x;
  return select(equal(u, 1), x, log_plus(u, (x - (u - 1)) / u));
}

Value sin(const Value& x) { return waves(x, {kSine})[0]; }
Value cos(const Value& x) { return waves(x, {kCosine})[0]; }
Values sin_and_cos(const Value& x) { return waves(x, {kSine, kCosine}); }

Value tanh(const Value& x) {
  const Value e = Exponential(2 * at_most(abs(x), 20)).less_one();
  return copysign(e / (e + 2), x);
}

Value sigmoid(const Value& x) {
  const Value e = exp(-abs(x));
  return select(x < 0, e, 1) / (1 + e);
}

Value erf(const Value& x) {
  const FloatFormat& format = format_of(x);
  const Value a = at_most(abs(x), format.erf_limit);
  const Value small = fma(a, polynomial(format.erf, a * a), a);
  const Exponential erfc(polynomial(format.log_erfc, a - 1));
  return copysign(select(a < 1, small, -erfc.less_one()), x);
}

// The quotient is right or one too large, as long as it has no fraction to lose, and the fused product is then exact.
Value fmod(const Value& a, const Value& b) {
  const Value size = abs(a), divisor = abs(b), quotient = apply(ir::Intrinsic::kTrunc, size / divisor);
  const Value rest = fma(-quotient, divisor, size), near = copysign(select(rest < 0, rest + divisor, rest), a);
  const auto most = static_cast<double>(int64_t{1} << format_of(a).fraction_bits);
  const Value is_far = (quotient >= most) | equal(divisor, kInfinity);
  return when(any(is_far), {near}, [&] { return Values{call_libm("fmod", {a, b})}; }, ir::Odds::kRare)[0];
}

Value log2(const Value& x) { return call_sleef("log2", 10, {x}); }
Value log10(const Value& x) { return call_sleef("log10", 10, {x}); }
Value erfc(const Value& x) { return call_sleef("erfc", 15, {x}); }
Value atan2(const Value& y, const Value& x) { return call_sleef("atan2", 10, {y, x}); }

// SLEEF's overflows a little too soon.
Value pow(const Value& base, const Value& exponent) {
  const Value power = call_sleef("pow", 10, {base, exponent}), overflows = equal(abs(power), kInfinity);
  const auto exactly = [&] { return Values{select(overflows, call_libm("pow", {base, exponent}), power)}; };
  return when(any(overflows), {power}, exactly, ir::Odds::kRare)[0];
}

}  // namespace astern::kernels::cpu::math
