#include "network/propagator.hpp"

#include <array>

#include "core/simd.hpp"
#include "core/vector_math.hpp"

namespace sgdcast {
namespace {

// Four rows at a time share each load of x. The last quad of a row overlaps the one before it, under a mask.
template <size_t Rows>
SGDCAST_INLINE void add_row_products(const double* w, const double* x, size_t width, double* out) {
  std::array<Quad, Rows> sums{};
  size_t i = 0;
  for (; i + 4 <= width; i += 4) {
    const Quad inputs = load(x + i);
#pragma GCC unroll 4
    for (size_t r = 0; r < Rows; ++r) sums[r] += load(w + r * width + i) * inputs;
  }
  if (i < width && i > 0) {
    static constexpr std::array<double, 7> mask{0, 0, 0, 0, 1, 1, 1};
    const Quad inputs = load(x + width - 4) * load(&mask[width - i]);
#pragma GCC unroll 4
    for (size_t r = 0; r < Rows; ++r) sums[r] += load(w + (r + 1) * width - 4) * inputs;
    i = width;
  }
#pragma GCC unroll 4
  for (size_t r = 0; r < Rows; ++r) {
    out[r] += lane_sum(sums[r]);
    for (size_t k = i; k < width; ++k) out[r] += w[r * width + k] * x[k];
  }
}

// out += W x
SGDCAST_KERNEL void add_product(const double* w, View x, size_t rows, double* out) {
  size_t r = 0;
  for (; r + 4 <= rows; r += 4) add_row_products<4>(w + r * x.size(), x.data(), x.size(), out + r);
  for (; r < rows; ++r) add_row_products<1>(w + r * x.size(), x.data(), x.size(), out + r);
}

// out += factor W' y, without the bias column
SGDCAST_KERNEL void add_transposed_product(const double* __restrict w, View y, double factor, Span out) {
  const size_t count = out.size();
  const size_t width = count + 1;
  double* __restrict to = out.data();
  size_t r = 0;
  for (; r + 4 <= y.size(); r += 4, w += 4 * width) {
    const std::array<double, 4> c{factor * y[r], factor * y[r + 1], factor * y[r + 2], factor * y[r + 3]};
    for (size_t i = 0; i < count; ++i)
      to[i] += (c[0] * w[i] + c[1] * w[width + i]) + (c[2] * w[2 * width + i] + c[3] * w[3 * width + i]);
  }
  for (; r < y.size(); ++r, w += width) {
    for (size_t i = 0; i < count; ++i) to[i] += factor * y[r] * w[i];
  }
}

// out = keep out + y x'
SGDCAST_KERNEL void add_outer(View y, View x, View keep, double* __restrict out) {
  const size_t width = x.size();
  const double* __restrict inputs = x.data();
  const double kept = keep.empty() ? 1 : keep[0];
  for (size_t r = 0; r < y.size(); ++r, out += width) {
    const double factor = y[r];
    if (keep.empty()) {
#pragma GCC unroll 4
      for (size_t i = 0; i < width; ++i) out[i] += factor * inputs[i];
    } else {
#pragma GCC unroll 4
      for (size_t i = 0; i < width; ++i) out[i] = kept * out[i] + factor * inputs[i];
    }
  }
}

// `value` holds the sums on entry. `ratio` is the second derivative over the first.
SGDCAST_KERNEL void activate(Hidden kind, size_t count, double* __restrict value, double* __restrict slope,
                             double* __restrict ratio) {
  const auto each = [&](auto function) __attribute__((always_inline)) {
    for (size_t i = 0; i < count; ++i) function(value[i], slope[i], ratio[i]);
  };
  if (kind == Hidden::sigmoid) {
    each([](double& y, double& s, double& r) { y = vector_sigmoid(y), s = y * (1 - y), r = 1 - 2 * y; });
  } else if (kind == Hidden::tanh) {
    each([](double& y, double& s, double& r) { y = vector_tanh(y), s = 1 - y * y, r = -2 * y; });
  } else if (kind == Hidden::erf) {
    each([](double& y, double& s, double& r) { r = -y, s = std::sqrt(2 / pi) * vector_exp(-y * y / 2); });
    each([](double& y, double&, double&) { y = std::erf(y / std::numbers::sqrt2); });
  } else {
    each([](double& y, double& s, double& r) { s = y > 0 ? 1 : 0, y = y < 0 ? 0 : y, r = 0; });
  }
}

SGDCAST_KERNEL void exponentiate(View sums, bool logistic, Span out) {
  double highest = -inf;
  for (size_t i = 0; !logistic && i < sums.size(); ++i) highest = sums[i] > highest ? sums[i] : highest;
  for (size_t i = 0; i < sums.size(); ++i) out[i] = vector_exp(logistic ? -sums[i] : sums[i] - highest);
  for (size_t i = 0; logistic && i < sums.size(); ++i) out[i] = 1 / (1 + out[i]);
}

SGDCAST_KERNEL void multiply_by(Span v, View factors) {
  for (size_t i = 0; i < v.size(); ++i) v[i] *= factors[i];
}

}  // namespace

Propagator::Propagator(Architecture architecture)
    : architecture_(std::move(architecture)), scratch_(architecture_.outputs()), scratch2_(scratch_) {
  for (size_t l = 0; l < architecture_.layers.size(); ++l) {
    const size_t units = architecture_.layers[l];
    const size_t padded = units + (l + 1 < architecture_.layers.size() ? 1 : 0);
    layers_.push_back({units, architecture_.offset(l), Vector(padded, 1), Vector(units), Vector(units), Vector(padded),
                       Vector(units), Vector(units)});
  }
}

void Propagator::forward(const double* weights, View input, const double* direction, bool full_hessian) {
  std::ranges::copy(input, layers_[0].value.begin());
  for (size_t l = 1; l < layers_.size(); ++l) {
    Layer& layer = layers_[l];
    const Layer& below = layers_[l - 1];
    const bool is_output = l + 1 == layers_.size();
    double* sums = is_output ? layer.slope.data() : layer.value.data();
    std::fill_n(sums, layer.units, 0);
    add_product(weights + layer.offset, below.value, layer.units, sums);
    is_output ? activate_outputs()
              : activate(architecture_.hidden, layer.units, sums, layer.slope.data(), layer.bend.data());
    if (direction == nullptr) continue;
    std::ranges::fill(layer.change, 0);
    add_product(direction + layer.offset, below.value, layer.units, layer.change.data());
    if (l > 1) add_product(weights + layer.offset, below.change, layer.units, layer.change.data());
    if (is_output) continue;
    multiply_by(Span(layer.change).first(layer.units), layer.slope);
    if (full_hessian) multiply_by(layer.bend, layer.change);
  }
}

void Propagator::activate_outputs() {
  Layer& top = layers_.back();
  if (architecture_.output == Output::linear) return void(top.value = top.slope);
  exponentiate(top.slope, architecture_.output == Output::sigmoid, top.value);
  if (architecture_.output == Output::softmax) scale(top.value, 1 / sum(top.value));
}

void Propagator::through_outputs(Span v) const {
  const View y = outputs();
  if (architecture_.output == Output::linear) return;
  const double shared = architecture_.output == Output::softmax ? dot(y, v) : 0;
  for (size_t k = 0; k < v.size(); ++k)
    v[k] = architecture_.output == Output::softmax ? y[k] * (v[k] - shared) : y[k] * (1 - y[k]) * v[k];
}

void Propagator::output_error(View target, Span error) const {
  const bool weighs = architecture_.loss == Loss::cross_entropy && architecture_.output == Output::softmax;
  const double total = weighs ? sum(target) : 1;
  for (size_t k = 0; k < error.size(); ++k) error[k] = total * outputs()[k] - target[k];
  if (architecture_.loss == Loss::squared) through_outputs(error);
}

void Propagator::output_curvature(View target, bool full, Span change) {
  const View y = outputs();
  const bool softmax = architecture_.output == Output::softmax;
  through_outputs(change);
  if (architecture_.loss == Loss::cross_entropy) return scale(change, softmax ? sum(target) : 1);
  std::ranges::copy(change, scratch_.begin());  // The change of the outputs.
  through_outputs(change);
  if (!full || architecture_.output == Output::linear) return;
  for (size_t k = 0; k < y.size(); ++k) scratch2_[k] = y[k] - target[k];
  const double along = softmax ? dot(y, scratch2_) : 0;
  const double across = softmax ? dot(scratch_, scratch2_) : 0;
  for (size_t k = 0; k < y.size(); ++k)
    change[k] +=
        softmax ? scratch_[k] * (scratch2_[k] - along) - y[k] * across : scratch_[k] * (1 - 2 * y[k]) * scratch2_[k];
}

double Propagator::evaluate(const double* weights, View input, View target) {
  forward(weights, input);
  const View y = outputs();
  const View z = layers_.back().slope;
  const size_t likeliest = std::ranges::max_element(y) - y.begin();
  const double log_total = architecture_.output == Output::softmax ? z[likeliest] - std::log(y[likeliest]) : 0;
  double loss = 0;
  for (size_t k = 0; k < y.size(); ++k) {  // Cross-entropies come from the sums, which do not saturate.
    if (architecture_.loss == Loss::squared) {
      loss += square(y[k] - target[k]) / 2;
    } else if (architecture_.output == Output::softmax) {
      loss += target[k] * (log_total - z[k]);
    } else {
      loss += std::max(z[k], 0.0) + std::log1p(std::exp(-std::abs(z[k]))) - target[k] * z[k];
    }
  }
  return loss;
}

// The outputs' curvature is a sum of c c' over one vector c for each output, and each c is carried back.
double Propagator::curvature_trace(const double* weights, View input, View target) {
  forward(weights, input);
  const View y = outputs();
  const double total = architecture_.output == Output::softmax ? sum(target) : 1;
  double trace = 0;
  for (size_t k = 0; k < y.size(); ++k) {
    Vector& top = layers_.back().carried;
    std::ranges::fill(top, 0);
    top[k] = 1;
    through_outputs(top);
    const double weight = architecture_.loss == Loss::squared
                              ? 1
                              : total / (y[k] * (architecture_.output == Output::softmax ? 1 : 1 - y[k]) + 1e-300);
    for (size_t l = layers_.size() - 1; l > 0; --l) {
      const Layer& layer = layers_[l];
      Layer& below = layers_[l - 1];
      trace += weight * dot(layer.carried, layer.carried) * dot(below.value, below.value);
      if (l == 1) break;
      std::ranges::fill(below.carried, 0);
      add_transposed_product(weights + layer.offset, layer.carried, 1, below.carried);
      multiply_by(below.carried, below.slope);
    }
  }
  return trace;
}

void Propagator::accumulate(const double* weights, const Terms& terms, View input, View target, double* out) {
  const bool curved = !terms.curvature.empty();
  const bool full = curved && terms.full_hessian;
  const double curvature = curved ? terms.curvature[0] : 0;
  const double* along = curved ? terms.along.data() : nullptr;
  forward(weights, input, along, full);
  Layer& top = layers_.back();
  output_error(target, top.error);
  top.carried = top.error;
  scale(top.carried, terms.gradient[0]);
  if (curved) {
    output_curvature(target, full, top.change);
    add_scaled(top.carried, curvature, top.change);
  }
  // A layer is written only after its weights and the direction have been read for the layer below.
  for (size_t l = layers_.size() - 1; l > 0; --l) {
    Layer& layer = layers_[l];
    Layer& below = layers_[l - 1];
    if (l > 1) {
      std::ranges::fill(below.carried, 0);
      add_transposed_product(weights + layer.offset, layer.carried, 1, below.carried);
      if (full) add_transposed_product(along + layer.offset, layer.error, curvature, below.carried);
      multiply_by(below.carried, below.slope);
    }
    if (l > 1 && full) {
      std::ranges::fill(below.error, 0);
      add_transposed_product(weights + layer.offset, layer.error, 1, below.error);
      for (size_t i = 0; i < below.units; ++i) below.carried[i] += curvature * below.bend[i] * below.error[i];
      multiply_by(below.error, below.slope);
    }
    add_outer(layer.carried, below.value, terms.keep, out + layer.offset);
    if (l == 1 || !full) continue;
    scale(layer.error, curvature);
    add_outer(layer.error, below.change, {}, out + layer.offset);
  }
}

}  // namespace sgdcast
