#pragma once

#include "fokker_planck/creases.hpp"

namespace sgdcast {

/// Fits the row of a node to a crease of the target.
///
/// Every answer rises from a crease as r^p sin(p angle), where p is pi over the open angle as the noise sees it. No
/// difference follows that: the error is of order 2 p, and swings with the crease's place among the nodes. So the row's
/// rate of arrival is changed by what makes it exact for that mode.
class WedgeFit {
 public:
  /// For the node at this state, whose coefficients count in cells. Nothing if the noise is nearly singular there, or
  /// the cells grow so fast that no row is good for any function.
  static std::optional<WedgeFit> at(const Grid& grid, const Eigen::Vector3d& state, const Crease& crease,
                                    Eigen::Vector3d drift, Eigen::Matrix3d diffusion);

  /// Notes a jump of the row, by the state at its end.
  void add(const Eigen::Vector3d& end, double rate, bool arrives);
  /// Zero if the jumps show that the drift rules here, or that the target is no wedge, as near a vertex.
  double arrival() const;

 private:
  struct Jump {
    double mode;  ///< At its end.
    double rate;
    bool arrives;
  };

  double mode(const Eigen::Vector3d& state) const;

  Eigen::Vector3d node_, apex_;
  Eigen::Vector3d along_face_, off_face_;  ///< Gradients of the coordinates across the crease.
  Eigen::Vector3d tilt_;                   ///< That of the exponent which takes the drift out of the equation,
  double decay_ = 0;                       ///< and the rate that the jumps make of it.
  double open_angle_ = 0;
  double steepest_ = 0;  ///< The exponent's largest change over a jump.
  std::vector<Jump> jumps_;
};

}  // namespace sgdcast
