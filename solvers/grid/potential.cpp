#include "grid/potential.hpp"

#include <Eigen/LU>

namespace sgdcast {
namespace {

constexpr size_t chunk = 1024;
constexpr double rounding = 1e-13;
constexpr double passable = 1e-6;  // What may be left where rounding stops the halving.

// A part of a segment, with the integrand at its start, its middle and its end.
struct Panel {
  size_t segment;
  double from;
  double width;
  std::array<double, 3> values;

  double simpson() const { return width * (values[0] + 4 * values[1] + values[2]) / 6; }
};

class Integrand {
 public:
  Integrand(const DriftDiffusion& model, double time, const Matrix& from, const Matrix& to, Effort* effort)
      : model_(model), time_(time), from_(from), to_(to), effort_(effort) {}

  // At these shares of each panel: (panel, share).
  Vector at(const std::vector<Panel>& panels, View shares) const {
    const size_t d = from_.rows;
    Matrix points(d, panels.size() * shares.size());
    if (effort_ != nullptr) effort_->spend(points.columns * (150 + model_.cost()));
    for (size_t i = 0; i < d; ++i) {
      for (size_t p = 0, column = 0; p < panels.size(); ++p) {
        const double start = from_(i, panels[p].segment);
        const double step = to_(i, panels[p].segment) - start;
        for (const double share : shares)
          points(i, column++) = start + step * (panels[p].from + share * panels[p].width);
      }
    }
    Matrix drift(d, points.columns);
    Matrix diffusion(d * d, points.columns);
    model_.coefficients(time_, points.values, drift.values, diffusion.values);
    if (d > 1 &&
        (max_abs(diffusion.row(1)) > 0 || (d > 2 && max_abs(diffusion.row(2)) + max_abs(diffusion.row(5)) > 0)))
      uncouple(drift, diffusion);
    Vector values(points.columns);
    for (size_t i = 0; i < d; ++i) {
      for (size_t p = 0; p < panels.size(); ++p) {
        const double step = to_(i, panels[p].segment) - from_(i, panels[p].segment);
        for (size_t k = p * shares.size(); step != 0 && k < (p + 1) * shares.size(); ++k)
          values[k] += step * drift(i, k) / std::max(diffusion(i * (d + 1), k), 0.0);
      }
    }
    return values;
  }

 private:
  // Leaves the same quotient with a unit diagonal.
  static void uncouple(Matrix& drift, Matrix& diffusion) {
    const auto d = static_cast<int>(drift.rows);
    for (size_t k = 0; k < drift.columns; ++k) {
      Eigen::Matrix3d spread = Eigen::Matrix3d::Identity();
      Eigen::Vector3d push = Eigen::Vector3d::Zero();
      for (int i = 0; i < d; ++i) {
        push[i] = drift(i, k);
        for (int j = 0; j < d; ++j) spread(i, j) = diffusion(i * d + j, k);
      }
      const bool is_regular = spread.determinant() > passable * spread.diagonal().prod();
      const Eigen::Vector3d slope = spread.inverse() * push;
      for (int i = 0; i < d; ++i) {
        drift(i, k) = is_regular ? slope[i] : inf;
        diffusion(i * (d + 1), k) = 1;
      }
    }
  }

  const DriftDiffusion& model_;
  double time_;
  const Matrix& from_;
  const Matrix& to_;
  Effort* effort_;
};

}  // namespace

Vector potential_falls(const DriftDiffusion& model, double time, const Matrix& from, const Matrix& to, double tolerance,
                       Effort* effort) {
  constexpr std::array thirds{0.0, 0.5, 1.0};
  constexpr std::array quarters{0.25, 0.75};
  const Integrand integrand(model, time, from, to, effort);
  Vector falls(from.columns);
  for (size_t first = 0; first < falls.size(); first += chunk) {
    std::vector<Panel> open;
    // Takes a value whose error is below `gap`, unless that is too large and may yet fall.
    const auto settles = [&](const Panel& panel, double value, double gap, bool is_last) {
      if (std::abs(gap) > tolerance + rounding * std::abs(value) && std::isfinite(gap) && !is_last) return false;
      falls[panel.segment] += std::abs(gap) <= std::max(tolerance, passable) + rounding * std::abs(value) ? value : inf;
      return true;
    };
    for (size_t k = first; k < std::min(first + chunk, falls.size()); ++k) open.push_back({k, 0, 1});
    Vector values = integrand.at(open, thirds);
    for (size_t p = 0; p < open.size(); ++p) std::copy_n(&values[3 * p], 3, open[p].values.begin());
    std::erase_if(open, [&](const Panel& panel) {
      return settles(panel, panel.simpson(), panel.simpson() - panel.values[1], false);
    });
    for (int depth = 0; !open.empty(); ++depth) {
      values = integrand.at(open, quarters);
      std::vector<Panel> next;
      for (size_t p = 0; p < open.size(); ++p) {
        const auto& [segment, start, width, known] = open[p];
        const Panel left{segment, start, width / 2, {known[0], values[2 * p], known[1]}};
        const Panel right{segment, start + width / 2, width / 2, {known[1], values[2 * p + 1], known[2]}};
        const double gap = left.simpson() + right.simpson() - open[p].simpson();
        if (!settles(left, open[p].simpson() + gap * 16 / 15, gap, depth == 50 || open.size() > 64 * chunk))
          next.insert(next.end(), {left, right});
      }
      open = std::move(next);
    }
  }
  return falls;
}

}  // namespace sgdcast
