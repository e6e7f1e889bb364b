#include "logistic/logistic.hpp"

#include "core/aligned.hpp"
#include "core/vector_math.hpp"

namespace sgdcast {
namespace {

constexpr size_t width = Random::lanes;

// out(class, lane) = x . weights(class)
SGDCAST_INLINE void project(const double* __restrict x, const double* __restrict weights, size_t features,
                            size_t classes, double* __restrict out) {
  for (size_t c = 0; c < classes; ++c, weights += features * width) {
    alignas(64) std::array<double, width> sums{};
    for (size_t i = 0; i < features * width; i += width) {
      for (size_t k = 0; k < width; ++k) sums[k] += x[i + k] * weights[i + k];
    }
    std::ranges::copy(sums, out + c * width);
  }
}

// Turns (class, lane) outputs into chances.
SGDCAST_INLINE void to_chances(double* __restrict z, size_t classes) {
  if (classes == 1) {
    for (size_t k = 0; k < width; ++k) z[k] = vector_sigmoid(z[k]);
    return;
  }
  alignas(64) std::array<double, width> highest;
  alignas(64) std::array<double, width> total{};
  std::copy_n(z, width, highest.begin());
  for (size_t i = width; i < classes * width; i += width) {
    for (size_t k = 0; k < width; ++k) highest[k] = z[i + k] > highest[k] ? z[i + k] : highest[k];
  }
  for (size_t i = 0; i < classes * width; i += width) {
    for (size_t k = 0; k < width; ++k) total[k] += z[i + k] = vector_exp(z[i + k] - highest[k]);
  }
  for (size_t i = 0; i < classes * width; i += width) {
    for (size_t k = 0; k < width; ++k) z[i + k] /= total[k];
  }
}

// Row i has the gradient (p - y) x and the Hessian (diag p - p p') x x', for its chances p.
class RowGradients final : public Gradients {
 public:
  explicit RowGradients(const Logistic& model)
      : Gradients(model),
        data_(model.data()),
        features_(data_.inputs.columns),
        classes_(data_.targets.columns),
        x_(features_ * width),
        y_(classes_ * width),
        chances_(y_),
        bend_(y_) {}

  void draw(Random& /*random*/, const size_t* rows) override {
    gather_rows(data_.inputs, rows, x_);
    gather_rows(data_.targets, rows, y_);
  }

  void accumulate(View weights, const Terms& terms, Span out) override { add(weights.data(), terms, out.data()); }

  void trace(View weights, Span out) override {
    project(x_.data(), weights.data(), features_, classes_, chances_.data());
    to_chances(chances_.data(), classes_);
    for (size_t k = 0; k < width; ++k) {
      double length = 0;
      double slope = 0;
      for (size_t i = k; i < x_.size(); i += width) length += square(x_[i]);
      for (size_t i = k; i < y_.size(); i += width) slope += chances_[i] * (1 - chances_[i]);
      out[k] = slope * length;
    }
  }

 private:
  SGDCAST_WIDE_KERNEL void add(const double* weights, const Terms& terms, double* target) {
    double* __restrict p = chances_.data();
    double* __restrict bend = bend_.data();
    const double* __restrict x = x_.data();
    const double* __restrict y = y_.data();
    project(x, weights, features_, classes_, p);
    to_chances(p, classes_);
    if (!terms.curvature.empty()) {
      project(x, terms.along.data(), features_, classes_, bend);
      std::array<double, width> mean{};
      for (size_t i = 0; i < y_.size(); ++i) mean[i % width] += p[i] * bend[i];
      for (size_t i = 0; i < y_.size(); ++i) bend[i] = terms.curvature[i % width] * p[i] * (bend[i] - mean[i % width]);
    }
    double* __restrict out = target;
    for (size_t c = 0; c < classes_ * width; c += width, out += features_ * width) {
      alignas(64) std::array<double, width> length;
      for (size_t k = 0; k < width; ++k) length[k] = terms.gradient[k] * (p[c + k] - y[c + k]);
      for (size_t k = 0; k < terms.curvature.size(); ++k) length[k] += bend[c + k];
      for (size_t i = 0; i < features_ * width; i += width) {
        for (size_t k = 0; k < terms.keep.size(); ++k) out[i + k] *= terms.keep[k];
        for (size_t k = 0; k < width; ++k) out[i + k] += length[k] * x[i + k];
      }
    }
  }

  const Dataset& data_;
  size_t features_, classes_;
  AlignedVector x_, y_, chances_, bend_;
};

// Adds one row's loss and whether it is right. Its outputs are `stride` apart; a sigmoid's has a zero before it.
SGDCAST_WIDE_KERNEL void add_scores(const double* __restrict z, size_t stride, View target, Span scores) {
  const size_t lanes = scores.size() / 2;
  const bool is_binary = target.size() == 1;
  const size_t own = is_binary ? static_cast<size_t>(target[0]) : std::ranges::max_element(target) - target.begin();
  static constexpr std::array<double, width> zeros{};
  const auto outputs = [&](size_t c) { return is_binary ? (c == 0 ? zeros.data() : z) : z + c * stride; };
  const size_t classes = std::max<size_t>(2, target.size());
  std::array<double, width> highest;
  std::array<double, width> winner{};
  std::array<double, width> total{};
  std::copy_n(outputs(0), lanes, highest.begin());
  for (size_t c = 1; c < classes; ++c) {
    const double* __restrict other = outputs(c);
    const auto number = static_cast<double>(c);
    for (size_t k = 0; k < lanes; ++k) {
      winner[k] = other[k] > highest[k] ? number : winner[k];
      highest[k] = other[k] > highest[k] ? other[k] : highest[k];
    }
  }
  for (size_t c = 0; c < classes; ++c) {
    const double* __restrict other = outputs(c);
    for (size_t k = 0; k < lanes; ++k) total[k] += vector_exp(other[k] - highest[k]);
  }
  const double* __restrict right = outputs(own);
  const auto number = static_cast<double>(own);
  for (size_t k = 0; k < lanes; ++k) {
    scores[k] += highest[k] - right[k] + vector_log(total[k]) + 0 * total[k];  // The last term passes NaN on.
    scores[lanes + k] += winner[k] == number ? 1 : 0;
  }
}

Observables observables(const std::shared_ptr<const Logistic>& model) {
  const size_t stored = model->dimension() <= max_stored_components ? model->dimension() : 0;
  const size_t scores = model->test().inputs.rows > 0 ? 4 : 2;
  Observables all{{{"loss", "training loss"},
                   {"accuracy", "training accuracy", {}, 1},
                   {"test_loss", "test loss", {}, 2},
                   {"test_accuracy", "test accuracy", {}, 3}}};
  all.quantities.resize(scores);
  if (stored > 0) {
    all.quantities.push_back({"mean", "mean weights", {"component"}, scores, stored});
    all.indices = {{"component", "component", stored}};
  }
  all.measurement = {scores + stored, [=](const Snapshot& snapshot, Span values) {
                       const size_t lanes = snapshot.lanes;
                       score_classes(model->data(), snapshot.state, values.first(2 * lanes));
                       if (scores > 2)
                         score_classes(model->test(), snapshot.state, values.subspan(2 * lanes, 2 * lanes));
                       std::ranges::copy(snapshot.state.first(stored * lanes), values.begin() + scores * lanes);
                     }};
  return all;
}

}  // namespace

void score_classes(const Dataset& rows, View weights, Span scores) {
  constexpr size_t block = 32;
  const size_t lanes = scores.size() / 2;
  const size_t features = rows.inputs.columns;
  const size_t classes = rows.targets.columns;
  AlignedVector outputs(classes * block * lanes);
  std::ranges::fill(scores, 0);
  for (size_t first = 0; first < rows.inputs.rows; first += block) {
    const size_t count = std::min(block, rows.inputs.rows - first);
    std::ranges::fill(outputs, 0);
    for (size_t c = 0; c < classes; ++c) {
      multiply_add(count, features, lanes, {rows.inputs.row(first).data(), features, 1}, &weights[c * features * lanes],
                   lanes, &outputs[c * block * lanes], lanes);
    }
    for (size_t r = 0; r < count; ++r)
      add_scores(&outputs[r * lanes], block * lanes, rows.targets.row(first + r), scores);
  }
  scale(scores, 1.0 / rows.inputs.rows);
}

Logistic::Logistic(Dataset training, Dataset test, bool intercept)
    : training_(std::move(training)), test_(std::move(test)) {
  if (!intercept) return;
  add_intercept(training_);
  add_intercept(test_);
}

std::unique_ptr<Gradients> Logistic::gradients() const { return std::make_unique<RowGradients>(*this); }

double Logistic::loss(View weights) const {
  std::array<double, 2> scores{};
  score_classes(training_, weights, scores);
  return scores[0];
}

// A sigmoid's slope is at most 1/4. A softmax's has eigenvalues up to 1/2, and a trace below 1.
Curvature Logistic::curvature() const {
  const bool is_binary = training_.targets.columns == 1;
  const Curvature inputs = input_curvature(training_.inputs);
  const double trace = is_binary ? 0.25 : 1;
  return {(is_binary ? 0.25 : 0.5) * inputs.largest_eigenvalue, trace * inputs.trace, trace * inputs.largest_sample};
}

Views views_of(const std::shared_ptr<const Logistic>& model) {
  Views views = learning_views(model);
  views.outputs = {&model->data(), &model->test(), true};
  views.adapts_runs = true;
  views.automatic_rate = [model](const Context& c) {
    return c.rule.precondition ? 0 : model->curvature().safe_rate(c.rule);
  };
  views.observables = {
      [model](const Context&) { return std::make_shared<Observables>(observables(model)); },
      [model](const Context&) { return (model->rows() + model->test().inputs.rows) * model->sample_cost() / 3; }};
  return views;
}

}  // namespace sgdcast
