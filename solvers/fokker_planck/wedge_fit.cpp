#include "fokker_planck/wedge_fit.hpp"

#include <Eigen/LU>

namespace sgdcast {

std::optional<WedgeFit> WedgeFit::at(const Grid& grid, const Eigen::Vector3d& state, const Crease& crease,
                                     Eigen::Vector3d drift, Eigen::Matrix3d diffusion) {
  constexpr double least_determinant = 0.01;
  constexpr double most_growth = 0.4;  // From a cell to the next.
  if (!(diffusion.determinant() > least_determinant * diffusion.diagonal().prod())) return std::nullopt;
  for (int i = 0; i < static_cast<int>(grid.dimension()); ++i) {  // Undoes Ito's change of variables.
    const auto [slope, bend] = grid.axes[i].map.slopes(state[i]);
    const double width = grid.axes[i].step() / slope;
    const double growth = -width * bend / slope;
    if (std::abs(growth) > most_growth) return std::nullopt;
    drift[i] = width * (drift[i] + diffusion(i, i) * growth);
    diffusion.row(i) *= width;
    diffusion.col(i) *= width;
  }
  const auto unit = [&](const Eigen::Vector3d& a) -> Eigen::Vector3d { return a / std::sqrt(a.dot(diffusion * a)); };
  WedgeFit fit;
  fit.node_ = state;
  fit.apex_ = crease.state;
  fit.off_face_ = unit(crease.normals[0]);
  const double cosine = fit.off_face_.dot(diffusion * unit(crease.normals[1]));
  fit.along_face_ = unit(cosine * fit.off_face_ - unit(crease.normals[1]));
  fit.open_angle_ = pi + std::acos(cosine);
  fit.tilt_ = -diffusion.inverse() * drift / 2;
  return fit;
}

// It goes on smoothly into the wedge.
double WedgeFit::mode(const Eigen::Vector3d& state) const {
  const double x = (state - apex_).dot(along_face_);
  const double y = (state - apex_).dot(off_face_);
  double angle = std::atan2(y, x);
  if (angle < open_angle_ / 2 - pi) angle += 2 * pi;
  const double power = pi / open_angle_;
  return std::pow(square(x) + square(y), power / 2) * std::sin(power * angle) * std::exp((state - node_).dot(tilt_));
}

void WedgeFit::add(const Eigen::Vector3d& end, double rate, bool arrives) {
  steepest_ = std::max(steepest_, std::abs((end - node_).dot(tilt_)));
  decay_ -= rate * std::expm1((end - node_).dot(tilt_));
  jumps_.push_back({mode(end), rate, arrives});
}

// Heights count from the target's own surface, which may curve away from the wedge's.
double WedgeFit::arrival() const {
  constexpr double most_tilt = 0.75;  // Beyond it the chain's own error would count as arrivals, far before the target.
  constexpr double most_astray = 0.15;
  const double own = mode(node_);
  const Jump& nearest =
      *std::ranges::max_element(jumps_, {}, [](const Jump& jump) { return jump.arrives ? jump.rate : -inf; });
  const double ground = nearest.arrives ? nearest.mode : 0;
  double residual = decay_ * own;
  double outflow = 0;
  double astray = 0;  // On the target the mode should be level, and elsewhere higher.
  double highest = 0;
  for (const auto& [value, rate, arrives] : jumps_) {
    residual += rate * (value - own);
    outflow += rate;
    astray += std::abs(rate * (arrives ? value - ground : std::min(value - ground, 0.0)));
    highest = std::max(highest, value);
  }
  const double height = own - ground;
  const bool is_wedge =
      height > 0 && astray < most_astray * height * outflow && std::abs(ground) < most_astray * highest;
  return is_wedge && steepest_ < most_tilt ? std::max(residual / height, -outflow / 2) : 0;
}

}  // namespace sgdcast
