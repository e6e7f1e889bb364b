#include "grid/frames.hpp"

#include "grid/start.hpp"

namespace sgdcast {
namespace {

constexpr double least_mass = 1e-300;
constexpr double blown_up = 1e3;
constexpr double visible_mass = 1e-3;  // Ripples of less do not count.

class MemoryStorage final : public Storage {
 public:
  size_t size() const override { return values_.size(); }
  void append(View values) override { sgdcast::append(values_, values); }
  void read(size_t offset, Span values) const override { std::copy_n(&values_[offset], values.size(), values.begin()); }

 private:
  Vector values_;
};

}  // namespace

std::shared_ptr<Storage> make_storage(const GridOptions& options, size_t numbers) {
  std::shared_ptr<Storage> storage = options.storage ? options.storage(numbers) : nullptr;
  return storage ? storage : std::make_shared<MemoryStorage>();
}

bool starts_singular(const DensityProblem& problem) {
  return !problem.times.empty() && problem.times[0] == 0 && !has_density(problem.covariance, problem.start.size());
}

double check_bounded(View masses) {
  const double total = sum_abs(masses);
  if (!(total < blown_up))
    throw SolverError("the density blew up on this grid; give more `cells`, or tighter `bounds`");
  return total;
}

Vector marginal(const Grid& grid, View masses, size_t axis) {
  const size_t inner = grid.stride(axis);
  Vector sums(grid.axes[axis].cells);
  for (size_t first = 0; first < masses.size(); first += inner * sums.size()) {
    if (inner == 1) {
      add_scaled(sums, 1, masses.subspan(first));
    } else {
      for (size_t k = 0; k < sums.size(); ++k) sums[k] += sum(masses.subspan(first + k * inner, inner));
    }
  }
  return sums;
}

FrameMoments frame_moments(const Grid& grid, View masses) {
  const size_t d = grid.dimension();
  FrameMoments moments{sum(masses), Vector(d), Vector(d * d)};
  if (!(moments.mass > least_mass)) return moments;
  Vector points = grid.points();
  const auto x = [&](size_t axis) { return Span(points).subspan(axis * masses.size(), masses.size()); };
  Vector weighted(masses.begin(), masses.end());
  for (size_t power = 1; d == 1 && power <= highest_moment; ++power) {
    for (size_t k = 0; k < weighted.size(); ++k) weighted[k] *= points[k];
    moments.raw.push_back(sum(weighted) / moments.mass);
  }
  for (size_t i = 0; i < d; ++i) {
    moments.mean[i] = dot(x(i), masses) / moments.mass;
    for (size_t k = 0; k < weighted.size(); ++k) weighted[k] = masses[k] * (x(i)[k] -= moments.mean[i]);
    for (size_t j = 0; j <= i; ++j)
      moments.covariance[i * d + j] = moments.covariance[j * d + i] = dot(weighted, x(j)) / moments.mass;
  }
  return moments;
}

double moment_change(const FrameMoments& a, const FrameMoments& b, size_t highest) {
  const size_t d = a.mean.size();
  const auto deviation = [&](size_t i) { return std::sqrt(std::abs(b.covariance[i * (d + 1)]) + least_mass); };
  double worst = 0;
  for (size_t i = 0; i < d && highest > 0; ++i) {
    worst = std::max(worst, std::abs(a.mean[i] - b.mean[i]) / deviation(i));
    for (size_t j = 0; j < d; ++j)
      worst =
          std::max(worst, std::abs(a.covariance[i * d + j] - b.covariance[i * d + j]) / (deviation(i) * deviation(j)));
  }
  for (size_t k = 3; k < std::min(highest, a.raw.size()); k += 2)
    worst = std::max(worst, std::abs(a.raw[k] / b.raw[k] - 1));
  return worst;
}

Frames::Frames(Grid grid, const DensityProblem& problem, const GridOptions& options, size_t moments)
    : grid_(std::move(grid)),
      highest_(moments),
      starts_singular_(starts_singular(problem)),
      storage_(make_storage(options, grid_.size() * std::max<size_t>(1, problem.times.size()))) {}

void Frames::record(View masses) {
  const double total = check_bounded(masses);
  storage_->append(masses);
  moments_.push_back(frame_moments(grid_, masses));
  if (starts_singular_ && count() == 1) return;
  inspect_edges(masses, &moments_.back());
  negative_mass_ = std::max(negative_mass_, (total - moments_.back().mass) / 2);
  const auto [lowest, highest] = std::ranges::minmax(masses);
  if (total > visible_mass) ripple_ = std::max(ripple_, -lowest / highest);
}

void Frames::watch(View masses) { inspect_edges(masses, nullptr); }

Vector Frames::masses(size_t frame) const {
  Vector values(grid_.size());
  storage_->read(frame * values.size(), values);
  return values;
}

// The window is smooth and the sums keep their signs, so that ripples of the scheme cancel. Beside a narrow law what
// is left of them would still grow with the bounds, so only a share that exceeds their troughs counts.
void Frames::inspect_edges(View masses, const FrameMoments* moments) {
  const size_t d = grid_.dimension();
  for (size_t i = 0; i < d; ++i) {
    const Axis& axis = grid_.axes[i];
    const Vector mass = marginal(grid_, masses, i);
    const size_t band = std::max<size_t>(2, axis.cells / 14);
    const size_t power = moments != nullptr && moments->covariance[i * (d + 1)] > 0 ? highest_ : 0;
    const Vector nodes = power > 0 ? axis.nodes() : Vector();
    const auto weight = [&](size_t k) {
      if (power == 0) return 0.0;
      const double squared = square(nodes[k] - moments->mean[i]) / moments->covariance[i * (d + 1)];
      return power == 2 ? squared : std::pow(squared, power / 2.0);
    };
    double whole = power == 2 ? 1 : 0;
    for (size_t k = 0; power > 2 && k < axis.cells; ++k) whole += mass[k] * weight(k);
    for (size_t side = 0; side < 2; ++side) {
      double share = 0;
      double ripple = 0;
      for (size_t depth = 0; depth < band; ++depth) {
        const size_t k = side == 0 ? depth : axis.cells - 1 - depth;
        const double inward = (depth + 0.5) / band;
        const double part =
            mass[k] * (1 - inward * inward * (3 - 2 * inward)) * (whole > 0 ? 1 + weight(k) / whole : 1);
        share += part;
        ripple -= std::min(part, 0.0);
      }
      edges_[i][side] = std::max(edges_[i][side], or_inf(std::abs(share) - ripple));
    }
  }
}

// Two stretches far out must agree on the exponent.
std::optional<double> power_tail(const Frames& frames) {
  constexpr std::array places{0.5, 0.65, 0.8};  // Of the way to the edge, in folds.
  constexpr double agreement = 0.01;
  const Axis& axis = frames.grid().axes[0];
  if (!axis.map.is_stretched()) return std::nullopt;
  const Vector masses = frames.masses(0);
  double exponent = inf;
  for (const double end : {axis.map.to_base(axis.edge(0)), axis.map.to_base(axis.edge(1))}) {
    if (std::abs(end) < 7) continue;
    // The folds out to a node, and the logarithm of the mass in a fold there.
    const auto look = [&](double share) {
      const double node = std::clamp(std::floor(axis.position(axis.map.from_base(share * end))), 0.0, axis.cells - 1.0);
      const double x = axis.at(node);
      const double fold = std::hypot(axis.map.scale, x - axis.map.centre);
      return std::pair(std::abs(axis.map.to_base(x)),
                       std::log(masses[static_cast<size_t>(node)] * fold / axis.width(x)));
    };
    const auto slope = [&](size_t k) {
      const auto [inner, outer] = std::pair(look(places[k]), look(places[k + 1]));
      return (inner.second - outer.second) / (outer.first - inner.first);
    };
    const double far = slope(1);
    if (far > 0 && far < 30 && std::abs(slope(0) - far) < agreement * far) exponent = std::min(far, exponent);
  }
  if (exponent == inf) return std::nullopt;
  // An exponent within its own accuracy of a whole number is that number, whose moment does not exist.
  if (const double whole = std::round(exponent); std::abs(exponent - whole) < agreement / 3 * whole) exponent = whole;
  return exponent;
}

}  // namespace sgdcast
