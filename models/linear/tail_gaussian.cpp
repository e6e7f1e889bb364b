// In white coordinates, a Gaussian batch moves a direction by r² along its own image and by r times a normal vector
// across it, where r² is chi-squared with as many degrees as the batch has samples. The vector is drawn, and r is
// summed over a rule that reaches as far as the power asks.
#include <boost/math/distributions/chi_squared.hpp>

#include "core/reduce.hpp"
#include "linear/tail_moves.hpp"

namespace sgdcast {
namespace {

struct RadialRule {
  Vector radii, chances;
};

// The trapezoid rule in t, for r = spacing ln(1 + e^t). Rules of many offsets average out a cusp at length zero.
RadialRule radial_rule(double batch, double power, double offset) {
  constexpr double spacing = 0.7;
  constexpr double deviations = 5;
  const boost::math::chi_squared law(batch);
  const double nearest = std::sqrt(batch) - deviations;
  RadialRule rule;
  for (double t = offset + (nearest > 0 ? nearest / spacing : 0) - deviations;
       spacing * t < std::sqrt(batch + 2 * power) + deviations; ++t) {
    const double r = spacing * (t + std::log1p(std::exp(-t)));
    rule.radii.push_back(r);
    rule.chances.push_back(pdf(law, square(r)) * 2 * r * spacing / (1 + std::exp(-t)));
  }
  rule.chances.front() += 1 - sum(rule.chances);
  return rule;
}

/// A diagonal form of e - r² along - r across, as a polynomial in r.
struct Quartic {
  std::array<double, 5> terms;

  SGDCAST_INLINE Quartic(View diagonal, View e, View along, View across) {
    const auto form = [&](View x, View y) {
      return interleaved_sum(x.size(), [&](size_t i) { return diagonal[i] * x[i] * y[i]; });
    };
    terms = {form(e, e), -2 * form(e, across), form(across, across) - 2 * form(e, along), 2 * form(along, across),
             form(along, along)};
  }

  SGDCAST_INLINE double operator()(double r) const {
    return terms[0] + r * (terms[1] + r * (terms[2] + r * (terms[3] + r * terms[4])));
  }
};

class GaussianMoves final : public Moves {
 public:
  explicit GaussianMoves(const TailMoment& moment)
      : moment_(moment), size_(moment.inputs.eigenvalues.size()), along_(size_), across_(size_) {
    constexpr double most_bands = 24;
    const double farthest =
        remoteness(slow_eigenvalue(moment.inputs.eigenvalues) / max_abs(moment.inputs.eigenvalues), moment.power);
    bands_.resize(static_cast<size_t>(std::min(farthest + 1, most_bands)));
    constexpr size_t offsets = 32;
    for (size_t i = 0; i < size_; ++i) {
      roots_.push_back(std::sqrt(moment.inputs.eigenvalues[i]));
      loads_.push_back(moment.inputs.eigenvalues[i] * moment.norm.weights()[i]);
    }
    for (size_t k = 0; k < offsets; ++k) rules_.push_back(radial_rule(moment.batch, moment.power, (k + 0.5) / offsets));
    for (Band& band : bands_) widen(band, 0);
  }

  size_t bands() const override { return bands_.size(); }

  void draw(View e, size_t band, Random& random, Outcomes& outcomes) override {
    random.fill_normal(across_);
    rule_ = &rules_[random.below(rules_.size())];
    const size_t count = rule_->radii.size();
    outcomes.chances = rule_->chances;
    outcomes.squares.resize(count);
    outcomes.bands.resize(count);
    spread(e, bands_[band], random.uniform() < 0.5, outcomes);
    squares_ = outcomes.squares;
  }

  void take(View e, size_t band, size_t outcome, Span next) override {
    const double r = rule_->radii[outcome];
    for (size_t i = 0; i < size_; ++i) next[i] = e[i] - r * (r * along_[i] + across_[i]);
    constexpr size_t lesson = 64;
    Band& seen = bands_[band];
    seen.tilts += std::min(moment_.power * square(r * reach_) / squares_[outcome], 0.75 / max_abs(loads_));
    if (++seen.count == lesson) widen(seen, seen.tilts / lesson);
  }

 private:
  /// Half of the vectors are tilted by exp(tilt |x|² / 2), at the slope that the power had in the latest moves.
  struct Band {
    double tilt = 0;
    double log_volume = 0;
    Vector deviations;
    double tilts = 0;
    size_t count = 0;
  };

  void widen(Band& band, double tilt) const {
    band = {.tilt = tilt};
    for (const double load : loads_) {
      band.deviations.push_back(1 / std::sqrt(1 - tilt * load));
      band.log_volume += std::log(band.deviations.back());
    }
  }

  SGDCAST_KERNEL void spread(View e, const Band& band, bool tilted, Outcomes& outcomes) {
    if (tilted)
      for (size_t i = 0; i < size_; ++i) across_[i] *= band.deviations[i];
    const double load = interleaved_sum(size_, [&](size_t i) { return loads_[i] * square(across_[i]); });
    scale(outcomes.chances, 2 / (1 + std::exp(band.tilt * load / 2 - band.log_volume)));

    const double step = moment_.rate / moment_.batch;
    for (size_t i = 0; i < size_; ++i) along_[i] = roots_[i] * e[i];
    const double exposure = dot(along_, along_);
    const double shared = exposure > 0 ? dot(along_, across_) / exposure : 0;
    reach_ = step * std::sqrt(exposure);
    for (size_t i = 0; i < size_; ++i) {
      across_[i] = reach_ * roots_[i] * (across_[i] - shared * along_[i]);
      along_[i] *= step * roots_[i];
    }
    const Quartic length(moment_.norm.weights(), e, along_, across_);
    const Quartic exposed(moment_.inputs.eigenvalues, e, along_, across_);
    const double most = moment_.norm.most_exposed();
    for (size_t j = 0; j < rule_->radii.size(); ++j) {
      outcomes.squares[j] = std::abs(length(rule_->radii[j]));
      outcomes.bands[j] = exposed(rule_->radii[j]) / (most * outcomes.squares[j]);
    }
    const double last = bands_.size() - 1.0;
    const double power = moment_.power;
    for (double& end : outcomes.bands) end = std::min(remoteness(end, power), last);
  }

  TailMoment moment_;
  size_t size_;
  Vector roots_, loads_;
  std::vector<RadialRule> rules_;
  Vector along_, across_, squares_;  // With the next two, the latest draw.
  const RadialRule* rule_ = nullptr;
  double reach_ = 0;
  std::vector<Band> bands_;
};

}  // namespace

std::unique_ptr<Moves> gaussian_moves(const TailMoment& moment) { return std::make_unique<GaussianMoves>(moment); }

}  // namespace sgdcast
