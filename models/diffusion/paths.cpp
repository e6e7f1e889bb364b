#include <fmt/format.h>

#include <bit>

#include "diffusion/diffusion.hpp"
#include "ensemble/walls.hpp"
#include "formula/condition.hpp"
#include "grid/grid.hpp"

namespace sgdcast {
namespace {

constexpr size_t width = Random::lanes;
constexpr double overshoot = 0.5825971579390107;  // -zeta(1/2) / sqrt(2 pi)

struct Recipe {
  std::shared_ptr<const FormulaDiffusion> model;
  StartSampler start;
  GridOptions grid;
  Stepping stepping;
  Vector breakpoints;
};

// Replaces the lower triangle of 2 h diffusion by its Cholesky factor, lane by lane. A pivot that a path's overshoot
// has made negative counts as zero. Returns whether the matrix itself was indefinite.
SGDCAST_KERNEL bool factorise(double* a, size_t d, double h) {
  const auto entry = [=](size_t i, size_t j) { return a + (i * d + j) * width; };
  int indefinite = 0;
  for (size_t j = 0; j < d; ++j) {
    for (size_t i = j; i < d; ++i) {
      double* __restrict own = entry(i, j);
      std::array<double, width> rest;
      for (size_t k = 0; k < width; ++k) rest[k] = own[k] *= 2 * h;
      for (size_t m = 0; m < j; ++m) {
        for (size_t k = 0; k < width; ++k) rest[k] -= entry(i, m)[k] * entry(j, m)[k];
      }
      if (i > j) {
        for (size_t k = 0; k < width; ++k) own[k] = entry(j, j)[k] > 0 ? rest[k] / entry(j, j)[k] : 0;
        continue;
      }
      for (size_t k = 0; k < width; ++k)
        indefinite |= static_cast<int>(own[k] > 0) & static_cast<int>(rest[k] < -1e-3 * own[k]);
      for (size_t k = 0; k < width; ++k) own[k] = std::sqrt(rest[k] < 1e-14 * std::abs(own[k]) ? 0 : rest[k]);
    }
  }
  return indefinite != 0;
}

SGDCAST_KERNEL bool overshoots(View x, View slope, double h, double far) {
  int found = 0;
  for (size_t k = 0; k < x.size(); ++k)
    found |= static_cast<int>(std::abs(x[k]) > far) &
             static_cast<int>(-h * slope[k] * std::copysign(1.0, x[k]) > 2 * std::abs(x[k]));
  return found != 0;
}

class Paths final : public Tile {
 public:
  Paths(const Recipe& recipe, const Random& random)
      : recipe_(recipe),
        d_(recipe.model->dimension()),
        random_(random),
        drift_(recipe.model->drift()),
        diffusion_(recipe.model->diffusion()),
        x_(recipe.start.draw(random_, width)),
        slope_(x_.size()),
        slope_after_(x_.size()),
        noise_(x_.size()),
        bridge_{x_, x_, Vector(d_ * x_.size()), Random(std::bit_cast<uint64_t>(Random(random).uniform()), 0)},
        inputs_(rows_of(x_, d_)) {
    inputs_.emplace_back(&time_, 1);
    if (std::ranges::any_of(recipe.grid.walls, absorbs)) alive_.assign(width, 1);
    for (int attempt = 0; attempt < 200 && redraw_outsiders(); ++attempt) {
    }
    meet_walls();
  }

  void advance(double from, double to) override {
    for (const Piece piece : pieces(from, to, recipe_.breakpoints)) {
      const size_t steps = recipe_.stepping.parts *
                           std::max<size_t>(1, ceil_size((piece.to - piece.from) / recipe_.stepping.step - 1e-6));
      const double h = (piece.to - piece.from) / steps;
      for (size_t k = 0; k < steps; ++k)
        step(piece.inside(piece.from + k * h), piece.inside(piece.from + (k + 1) * h), h);
    }
  }

  View state() override { return x_; }
  Bridge* bridge() override { return &bridge_; }
  View alive() const override { return alive_; }

 private:
  View factor(size_t i, size_t j) const { return View(bridge_.factor).subspan((i * d_ + j) * width, width); }

  // The start is cut off at the walls, as on a grid.
  bool redraw_outsiders() {
    Vector fresh;
    for (size_t at = 0; at < recipe_.grid.walls.size() * width; ++at) {
      const auto [low, high] = recipe_.grid.bounds[at / width];
      if ((x_[at] >= low && x_[at] <= high) || recipe_.grid.walls[at / width][0] == Wall::periodic) continue;
      if (fresh.empty()) fresh = recipe_.start.draw(random_, width);
      for (size_t same = at % width; same < x_.size(); same += width) x_[same] = fresh[same];
    }
    return !fresh.empty();
  }

  void step(double from, double to, double h) {
    time_ = from;
    drift_.evaluate(inputs_, slope_);
    check_stability(slope_, h);
    time_ = (from + to) / 2;
    diffusion_.evaluate(inputs_, bridge_.factor);
    if (factorise(bridge_.factor.data(), d_, h))
      throw InputError("model.diffusion", "the diffusion is not positive semidefinite at a state that a path reached");
    bridge_.from = x_;
    random_.fill_normal(noise_);
    for (size_t k = 1; k < recipe_.stepping.draws; ++k) {
      random_.fill_normal(slope_after_);
      add_scaled(noise_, 1, slope_after_);
    }
    if (recipe_.stepping.draws > 1) scale(noise_, 1 / std::sqrt(recipe_.stepping.draws));
    add_scaled(x_, h, slope_);
    for (size_t i = 0; i < d_; ++i) {
      for (size_t j = 0; j <= i; ++j) {
        for (size_t k = 0; k < width; ++k) x_[i * width + k] += factor(i, j)[k] * noise_[j * width + k];
      }
    }
    bridge_.to = x_;
    meet_walls();
    time_ = to;
    drift_.evaluate(inputs_, slope_after_);
    check_stability(slope_after_, h);
    add_scaled(slope_after_, -1, slope_);
    add_scaled(x_, h / 2, slope_after_);
    add_scaled(bridge_.to, h / 2, slope_after_);
    meet_walls();
  }

  // A path that explodes of itself goes with the drift. One that is far out and thrown back beyond that is the steps'.
  void check_stability(View slope, double h) const {
    if (!overshoots(x_, slope, h, far_)) return;
    throw UnstableStep(
        fmt::format("a time step of {:.3g} is unstable where the paths go; lower simulation.time_step", h));
  }

  // Of the last step's noise along two axes.
  double covariance(size_t i, size_t j, size_t lane) const {
    double total = 0;
    for (size_t m = 0; m <= std::min(i, j); ++m) total += factor(i, m)[lane] * factor(j, m)[lane];
    return total;
  }

  // No probability flows through a wall if it throws paths back along the diffusion times its normal.
  void turn_back(size_t i, size_t lane) {
    double& x = x_[i * width + lane];
    const double before = std::exchange(x, folded(x, recipe_.grid.bounds[i], recipe_.grid.walls[i]));
    const double variance = recipe_.grid.walls[i][0] == Wall::periodic ? 0 : covariance(i, i, lane);
    for (size_t j = 0; variance > 0 && j < d_; ++j)
      x_[j * width + lane] += j == i ? 0 : (x - before) * covariance(i, j, lane) / variance;
  }

  // In a corner one wall can throw a path beyond another.
  void meet_walls() {
    constexpr int most_rounds = 100;
    bool has_turned = true;
    for (int round = 0; round < most_rounds && std::exchange(has_turned, false); ++round) {
      for (size_t i = 0; i < recipe_.grid.walls.size(); ++i) {
        const auto [low, high] = recipe_.grid.bounds[i];
        const std::array<Wall, 2>& walls = recipe_.grid.walls[i];
        for (size_t k = 0; k < width; ++k) {
          const double x = x_[i * width + k];
          const double margin = absorbs(walls) ? overshoot * std::sqrt(covariance(i, i, k)) : 0;
          if ((walls[0] == Wall::absorbing && x < low + margin) || (walls[1] == Wall::absorbing && x > high - margin))
            alive_[k] = 0;
          if (!(x < low || x > high)) continue;
          turn_back(i, k);
          has_turned = d_ > 1;
        }
      }
    }
  }

  const Recipe& recipe_;
  size_t d_;
  Random random_;
  Evaluator drift_;
  Evaluator diffusion_;
  double time_ = 0;
  Vector x_, slope_, slope_after_, noise_, alive_;
  Bridge bridge_;
  double far_ = 1e6 * (1 + max_abs(x_));
  std::vector<View> inputs_;
};

class DiffusionProcess final : public StochasticProcess {
 public:
  explicit DiffusionProcess(Recipe recipe) : recipe_(std::move(recipe)) {}
  size_t lanes() const override { return width; }
  double stride(double /*time*/) const override { return 1024 * recipe_.stepping.step; }
  std::unique_ptr<Tile> start(const Random& random) const override { return std::make_unique<Paths>(recipe_, random); }

 private:
  Recipe recipe_;
};

}  // namespace

std::unique_ptr<StochasticProcess> diffusion_process(std::shared_ptr<const FormulaDiffusion> model, const Start& start,
                                                     const GridOptions& grid, Stepping stepping, double end) {
  Vector breakpoints = model->breakpoints(0, end);
  return std::make_unique<DiffusionProcess>(
      Recipe{std::move(model), StartSampler(start), grid, stepping, std::move(breakpoints)});
}

Views views_of(const std::shared_ptr<const FormulaDiffusion>& model) {
  Views views{.dimension = model->dimension(), .names = model->state_names(), .clock = Clock::time};
  if (model->depends_on_time()) views.demands = {{Feature::timed_model, "model", "coefficients that change with t"}};
  views.runs = {
      [model](const Context& c) { return diffusion_process(model, c.start, *c.grid, c.approximation.stepping, c.end); },
      [model](const Context& c) { return c.end / c.approximation.stepping.step * 60 * square(model->dimension()); }};
  views.diffusion = {[model](const Context&) {
    return std::make_shared<DiffusionView>(
        DiffusionView{model, [model](double time, View state) { return model->linearise(time, state); }});
  }};
  return views;
}

}  // namespace sgdcast
