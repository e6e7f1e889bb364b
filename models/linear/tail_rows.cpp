// A high moment is carried by batches that stretch one of a few directions: that of a long row, of a cluster of rows,
// or of the top mode. Each such direction has its own law of the rows, and a batch is drawn from one of these laws or
// from the true one, and weighted by their mixture.
#include <numeric>

#include "core/reduce.hpp"
#include "core/vector_math.hpp"
#include "linear/tail_moves.hpp"

namespace sgdcast {
namespace {

/// A direction that rare batches stretch.
struct Anchor {
  Vector direction;
  Vector favours;       ///< The logarithm of each row's chance in such a batch, over its true chance.
  double log_gain = 0;  ///< Of what those batches add to the moment in one update.
};

// Each row is favoured by the power of the stretch that it gives when the others in its batch do what they do on
// average.
class MeanBatch {
 public:
  MeanBatch(const TailMoment& moment, View lengths, Vector direction)
      : moment_(moment), lengths_(lengths), shadows_(multiply(moment.inputs.rows, direction)) {
    anchor_ = {.direction = std::move(direction), .favours = Vector(lengths.size())};
    law_.resize(lengths.size());
    // More pull from the others leaves less to gain by a row. The search starts where they undo the direction, so as to
    // find the batches that overshoot.
    constexpr int halvings = 12;
    double low = 0;
    double high = square(max_abs(shadows_));
    double pull = std::min(high / 2, 1 / moment.rate);
    for (int k = 0; k < (moment.batch > 1 ? halvings : 1); ++k) {
      (respond(pull) > pull ? low : high) = pull;
      pull = low > 0 ? std::sqrt(low * high) : high / 2;
    }
  }

  const Anchor& anchor() const { return anchor_; }

  /// The mean push of such batches on the direction, at length one.
  Vector turned() const {
    Vector pushes = law_;
    for (size_t r = 0; r < pushes.size(); ++r) pushes[r] *= shadows_[r];
    Vector push = multiply_transposed(moment_.inputs.rows, pushes);
    scale(push, 1 / norm(push));
    return push;
  }

 private:
  /// The mean squared shadow of the favoured rows, if that of the others is `pull`.
  SGDCAST_KERNEL double respond(double pull) {
    const double step = moment_.rate / moment_.batch;
    const double others = moment_.batch - 1.0;
    const size_t count = law_.size();
    const auto sideways = [&](size_t r) { return square(shadows_[r]) * std::abs(lengths_[r] - square(shadows_[r])); };
    Vector& favours = anchor_.favours;
    for (size_t r = 0; r < count; ++r) {
      const double along = 1 - step * (square(shadows_[r]) + others * pull);
      favours[r] = moment_.power / 2 * floored_log(square(along) + square(step) * (sideways(r) + others * sideways_));
    }
    const double top = std::ranges::max(favours);
    for (size_t r = 0; r < count; ++r) law_[r] = moment_.inputs.chances[r] * vector_exp(favours[r] - top);
    const double total = sum(law_);
    const double stretching = interleaved_sum(count, [&](size_t r) { return favours[r] > 0 ? law_[r] : 0; });
    scale(law_, 1 / total);
    for (double& favour : favours) favour -= top + std::log(total);
    anchor_.log_gain = top + std::log(stretching) - others * dot(law_, favours);
    sideways_ = interleaved_sum(count, [&](size_t r) { return law_[r] * sideways(r); });
    return interleaved_sum(count, [&](size_t r) { return law_[r] * square(shadows_[r]); });
  }

  const TailMoment& moment_;
  View lengths_;
  Vector shadows_, law_;
  double sideways_ = 0;
  Anchor anchor_;
};

/// The strongest first, and no two alike.
std::vector<Anchor> anchors_of(const TailMoment& moment) {
  constexpr size_t starts = 16;
  constexpr size_t most = 6;
  constexpr int turns = 3;
  constexpr double alike = 0.95;
  const Matrix& rows = moment.inputs.rows;
  Vector lengths(rows.rows);
  for (size_t r = 0; r < rows.rows; ++r) lengths[r] = dot(rows.row(r), rows.row(r));
  std::vector<size_t> longest(rows.rows);
  std::iota(longest.begin(), longest.end(), 0);
  std::ranges::stable_sort(longest, std::greater(), [&](size_t r) { return lengths[r]; });

  std::vector<Anchor> anchors;
  const auto is_new = [&](View direction) {
    return std::ranges::none_of(anchors,
                                [&](const Anchor& a) { return std::abs(dot(a.direction, direction)) > alike; });
  };
  const auto start_from = [&](Vector direction) {
    for (int turn = 0; turn < turns && all_finite(direction) && is_new(direction); ++turn) {
      const MeanBatch batch(moment, lengths, direction);
      direction = batch.turned();
      if (turn + 1 == turns) anchors.push_back(batch.anchor());
    }
  };
  Vector top(rows.columns);
  top[std::ranges::max_element(moment.inputs.eigenvalues) - moment.inputs.eigenvalues.begin()] = 1;
  start_from(top);
  for (size_t k = 0, tried = 0; k < rows.rows && tried < starts && lengths[longest[k]] > 0; ++k) {
    Vector direction(rows.row(longest[k]).begin(), rows.row(longest[k]).end());
    scale(direction, 1 / norm(direction));
    tried += is_new(direction);
    start_from(direction);
  }
  std::ranges::stable_sort(anchors, std::greater(), &Anchor::log_gain);
  anchors.resize(std::min(anchors.size(), most));
  return anchors;
}

class RowMoves final : public Moves {
 public:
  explicit RowMoves(const TailMoment& moment)
      : moment_(moment), anchors_(anchors_of(moment)), next_(moment.inputs.eigenvalues.size()) {
    const Vector& chances = moment.inputs.chances;
    std::partial_sum(chances.begin(), chances.end(), std::back_inserter(true_law_));
    for (const Anchor& anchor : anchors_) {
      Vector& law = laws_.emplace_back(chances);
      for (size_t r = 0; r < law.size(); ++r) law[r] *= std::exp(anchor.favours[r]);
      std::partial_sum(law.begin(), law.end(), law.begin());
      double dual = 0;
      for (size_t i = 0; i < next_.size(); ++i) dual += square(anchor.direction[i]) / moment.norm.weights()[i];
      duals_.push_back(dual);
    }
  }

  size_t bands() const override { return anchors_.size() * rings + 1; }

  void draw(View e, size_t /*band*/, Random& random, Outcomes& outcomes) override {
    const size_t count = anchors_.size();
    const size_t pick = random.below(2 * count + 1);
    const Vector& law = pick < count ? laws_[pick] : true_law_;
    std::ranges::copy(e, next_.begin());
    favours_.assign(count, 0);
    for (size_t b = 0; b < moment_.batch; ++b) {
      const size_t r = std::ranges::lower_bound(law, random.uniform() * law.back()) - law.begin();
      const View x = moment_.inputs.rows.row(r);
      add_scaled(next_, -moment_.rate / moment_.batch * dot(x, e), x);
      for (size_t a = 0; a < count; ++a) favours_[a] += anchors_[a].favours[r];
    }
    double mixture = count + 1.0;
    std::pair<double, size_t> nearest;
    for (size_t a = 0; a < count; ++a) {
      mixture += std::exp(favours_[a]);
      nearest = std::max(nearest, {square(dot(anchors_[a].direction, next_)) / duals_[a], a});
    }
    outcomes.chances = {(2.0 * count + 1) / mixture};
    outcomes.squares = {square(moment_.norm.of(next_))};
    const double ring = 2 * std::log1p(remoteness(nearest.first / outcomes.squares[0], moment_.power) / 2);
    outcomes.bands = {ring < rings && count > 0 ? nearest.second * rings + ring : count * rings};
  }

  void take(View /*e*/, size_t /*band*/, size_t /*outcome*/, Span next) override {
    std::ranges::copy(next_, next.begin());
  }

 private:
  static constexpr size_t rings = 6;  // The bands about each anchor, which widen outwards.

  TailMoment moment_;
  std::vector<Anchor> anchors_;
  Vector true_law_;  // Cumulative, as are the anchors' laws.
  std::vector<Vector> laws_;
  Vector duals_, favours_, next_;
};

}  // namespace

std::unique_ptr<Moves> row_moves(const TailMoment& moment) { return std::make_unique<RowMoves>(moment); }

}  // namespace sgdcast
