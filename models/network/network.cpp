#include "network/network.hpp"

#include <fmt/format.h>

#include "network/local.hpp"

namespace sgdcast {
namespace {

class NetworkGradients final : public Gradients {
 public:
  explicit NetworkGradients(const Network& network)
      : Gradients(network), data_(network.training()), propagator_(network.architecture()) {}

  void draw(Random& /*random*/, const size_t* rows) override { row_ = rows[0]; }

  void accumulate(View weights, const Terms& terms, Span out) override {
    propagator_.accumulate(weights.data(), terms, data_.inputs.row(row_), data_.targets.row(row_), out.data());
  }

  void trace(View weights, Span out) override {
    out[0] = propagator_.curvature_trace(weights.data(), data_.inputs.row(row_), data_.targets.row(row_));
  }

 private:
  const Samples& data_;
  Propagator propagator_;
  size_t row_ = 0;
};

size_t class_of(View values) {
  return values.size() == 1 ? (values[0] > 0.5 ? 1 : 0) : std::ranges::max_element(values) - values.begin();
}

}  // namespace

Network::Network(Architecture architecture, Samples training, Samples test, bool classifies)
    : architecture_(std::move(architecture)),
      training_(std::move(training)),
      test_(std::move(test)),
      classifies_(classifies) {}

std::unique_ptr<Gradients> Network::gradients() const { return std::make_unique<NetworkGradients>(*this); }

Start Network::default_start() const {
  Start start{Vector(dimension())};
  for (size_t l = 1; l < architecture_.layers.size(); ++l)
    start.deviation.resize(architecture_.offset(l + 1), 1 / std::sqrt(architecture_.layers[l - 1]));
  return start;
}

Score Network::score(const Samples& samples, View weights) const {
  Propagator propagator(architecture_);
  Score score;
  for (size_t row = 0; row < samples.inputs.rows; ++row) {
    score.loss += propagator.evaluate(weights.data(), samples.inputs.row(row), samples.targets.row(row));
    score.accuracy += class_of(propagator.outputs()) == class_of(samples.targets.row(row)) ? 1 : 0;
  }
  return {score.loss / samples.inputs.rows, score.accuracy / samples.inputs.rows};
}

Observables Network::observables() const {
  const bool tests = !test_.inputs.empty();
  Observables observables{{{"loss", "training loss"}}};
  if (classifies_) observables.quantities.push_back({"accuracy", "training accuracy", {}, 1});
  if (tests) observables.quantities.push_back({"test_loss", "test loss", {}, 2});
  if (tests && classifies_) observables.quantities.push_back({"test_accuracy", "test accuracy", {}, 3});
  observables.measurement = {4, [this, tests](const Snapshot& snapshot, Span values) {
                               const Score training = score(training_, snapshot.state);
                               const Score test = tests ? score(test_, snapshot.state) : Score();
                               std::ranges::copy(std::array{training.loss, training.accuracy, test.loss, test.accuracy},
                                                 values.begin());
                             }};
  return observables;
}

Views views_of(const std::shared_ptr<const Network>& network) {
  Views views = learning_views(network);
  views.heeds = views.heeds | Features{Feature::full_hessian};
  views.keeps_runs = views.adapts_runs = true;
  offer_curvature(views, network->architecture().outputs());
  offer_update(views, [network] {
    const size_t n = network->dimension();
    return slice_update(network->architecture(), network->training(), Vector(n), identity(n));
  });
  views.observables = {[network](const Context&) { return std::make_shared<Observables>(network->observables()); },
                       [network](const Context&) {
                         return (network->rows() + network->test().inputs.rows) * network->sample_cost() / 2;
                       }};
  views.local_quadratic = {
      [network](const Context& c) {
        return std::make_shared<LocalQuadratic>(local_quadratic(*network, c.rule, c.start, c.observer));
      },
      [network](const Context&) { return 2.0 * network->rows() * network->dimension() * network->sample_cost(); },
      [network](const Context&) {
        return network->dimension() > max_local_weights ? fmt::format("it takes up to {} weights", max_local_weights)
                                                        : "";
      }};
  return views;
}

}  // namespace sgdcast
