// A model and a transform that the library has never seen, and the direction that passes between them.
#include "descent/descent.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

constexpr std::array<std::array<double, 3>, 3> table{{{1, -2, 0.5}, {0.3, 0.7, -1}, {-1.5, 0.2, 2}}};

// The loss log cosh(w.x - y) of a row (x, y).
Vector slope(View w, size_t row) {
  const double pull = std::tanh(w[0] * table[row][0] + w[1] * table[row][1] - table[row][2]);
  return {pull * table[row][0], pull * table[row][1]};
}

struct Robust final : LearningModel {
  struct Rows final : SampleGradients {
    using SampleGradients::SampleGradients;
    void draw(Random& /*random*/, const size_t* rows) override { row = rows[0]; }
    void gradient(View weights, Span out) override { std::ranges::copy(slope(weights, row), out.begin()); }
    size_t row = 0;
  };

  size_t dimension() const override { return 2; }
  size_t rows() const override { return table.size(); }
  std::unique_ptr<Gradients> gradients() const override { return std::make_unique<Rows>(*this); }
};

// Divides each component by the root of its summed squares.
struct Adagrad final : Transform {
  Vector squares = Vector(2);

  void apply(Step& step) override {
    const Span values = step.direction.values();
    for (size_t i = 0; i < values.size(); ++i) values[i] /= std::sqrt(squares[i] += square(values[i]));
  }
};

Vector trained(const Rule& rule, const ChainMaker& chain) {
  const auto process = descent_process(std::make_shared<Robust>(), rule, {{0.4, -0.3}}, chain);
  const auto tile = process->start(Random(0, 0));
  tile->advance(0, 20);
  return {tile->state().begin(), tile->state().end()};
}

TEST_CASE("a new model and a new transform run with the library's own, in any order, as the literal loop does") {
  for (const size_t batch : {1, 2}) {
    for (const bool momentum_first : {false, true}) {
      const Rule rule{.rate = piecewise_linear({0, 20}, {0.3, 0.1}),
                      .momentum = constant_schedule(0.6),
                      .batch = constant_schedule(batch),
                      .order = RowOrder::sequential};
      const Vector got = trained(rule, [&](TileShape shape) {
        Chain chain;
        chain.push_back(std::make_unique<Adagrad>());
        chain.push_back(rate_transform());
        chain.insert(chain.begin() + (momentum_first ? 0 : 2), momentum_transform(rule, shape));
        return chain;
      });

      Vector w{0.4, -0.3};
      Vector last(2);
      Vector squares(2);
      for (size_t t = 1; t <= 20; ++t) {
        Vector g(2);
        const size_t first = batch == 1 ? (t - 1) % 3 : 2 * ((t - 1) % 2);  // An epoch ends with a short batch.
        const size_t size = std::min(batch, 3 - first);
        for (size_t k = 0; k < size; ++k) add_scaled(g, 1.0 / size, slope(w, first + k));
        for (size_t i = 0; i < 2; ++i) {
          if (momentum_first) g[i] = last[i] = 0.6 * last[i] + g[i];
          g[i] *= -(0.3 - 0.01 * t) / std::sqrt(squares[i] += square(g[i]));
          w[i] += momentum_first ? g[i] : last[i] = 0.6 * last[i] + g[i];
        }
      }
      CHECK(relative_error(got, w) < 1e-13);
    }
  }
}

TEST_CASE("forming the direction early changes no run") {
  struct Look final : Transform {
    void apply(Step& step) override { step.direction.values(); }
  };
  for (const size_t place : {0, 1, 2}) {
    const Rule rule{.rate = constant_schedule(0.2), .momentum = constant_schedule(0.5)};
    const Vector looked = trained(rule, [&](TileShape shape) {
      Chain chain = chain_of(rule, shape);
      chain.insert(chain.begin() + place, std::make_unique<Look>());
      return chain;
    });
    CHECK(relative_error(looked, trained(rule, {})) < 1e-14);
  }
}

TEST_CASE("a copy of the gradient is bare, whatever else the direction holds") {
  const Robust model;
  const Vector w{0.4, -0.3};
  const Vector along{1, 2};
  for (const double batch : {1.0, 3.0, inf}) {
    Random random(0, 0);
    const auto gradients = model.gradients();
    Direction direction(model, *gradients, RowOrder::sequential, random);
    Vector copy(2);
    Vector out(2);
    direction.begin(w, batch);
    direction.copy_gradient(copy);
    direction.scale(-0.1);
    const Vector bend{0.5};
    direction.add_curvature(bend, along, 2, false);
    direction.add_to({}, out);

    Vector mean(2);
    Vector expected(2);
    const size_t count = batch == 1 ? 1 : 3;
    for (size_t row = 0; row < count; ++row) {
      const View x(table[row].data(), 2);
      const double curvature = 1 - square(slope(w, row)[0] / x[0]);
      add_scaled(mean, 1.0 / count, slope(w, row));
      add_scaled(expected, 0.5 * curvature * dot(x, along) / std::max(1.0, 2 * curvature * dot(x, x)) / count, x);
    }
    add_scaled(expected, -0.1, mean);
    CHECK(relative_error(copy, mean) < 1e-14);
    CHECK(relative_error(out, expected) < 1e-8);
  }
}

}  // namespace
}  // namespace sgdcast::testing
