#include "grid/frames.hpp"

#include "grid/start.hpp"

namespace sgdcast {
namespace {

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
  if (!(total < 1e3))
    throw SolverError("the density blew up on this grid; give more grid.cells, or tighter grid.bounds");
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
  if (!(moments.mass > 1e-300)) return moments;
  Matrix x(d, masses.size());
  x.values = grid.points();
  Vector weighted(masses.begin(), masses.end());
  for (size_t power = 1; d == 1 && power <= highest_moment; ++power) {
    for (size_t k = 0; k < weighted.size(); ++k) weighted[k] *= x(0, k);
    moments.raw.push_back(sum(weighted) / moments.mass);
  }
  for (size_t i = 0; i < d; ++i) {
    moments.mean[i] = dot(x.row(i), masses) / moments.mass;
    for (size_t k = 0; k < weighted.size(); ++k) weighted[k] = masses[k] * (x(i, k) -= moments.mean[i]);
    for (size_t j = 0; j <= i; ++j)
      moments.covariance[i * d + j] = moments.covariance[j * d + i] = dot(weighted, x.row(j)) / moments.mass;
  }
  return moments;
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
  if (total > 1e-3) ripple_ = std::max(ripple_, -lowest / highest);
}

void Frames::watch(View masses) { inspect_edges(masses, nullptr); }

Vector Frames::masses(size_t frame) const {
  Vector values(grid_.size());
  storage_->read(frame * values.size(), values);
  return values;
}

// The window is smooth and the sums keep their signs, so that ripples of the scheme cancel.
void Frames::inspect_edges(View masses, const FrameMoments* moments) {
  const size_t d = grid_.dimension();
  for (size_t i = 0; i < d; ++i) {
    const Axis& axis = grid_.axes[i];
    const Vector mass = marginal(grid_, masses, i);
    const size_t band = std::max<size_t>(2, axis.cells / 14);
    const size_t power = moments != nullptr && moments->covariance[i * (d + 1)] > 0 ? highest_ : 0;
    const auto weight = [&](size_t k) {
      return power == 0
                 ? 0
                 : std::pow(square(axis.at(k) - moments->mean[i]) / moments->covariance[i * (d + 1)], power / 2.0);
    };
    double whole = power == 2 ? 1 : 0;
    for (size_t k = 0; power > 2 && k < axis.cells; ++k) whole += mass[k] * weight(k);
    for (size_t side = 0; side < 2; ++side) {
      double share = 0;
      for (size_t depth = 0; depth < band; ++depth) {
        const size_t k = side == 0 ? depth : axis.cells - 1 - depth;
        const double inward = (depth + 0.5) / band;
        share += mass[k] * (1 - inward * inward * (3 - 2 * inward)) * (whole > 0 ? 1 + weight(k) / whole : 1);
      }
      edges_[i][side] = std::max(edges_[i][side], or_inf(std::abs(share)));
    }
  }
}

}  // namespace sgdcast
