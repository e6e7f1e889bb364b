#pragma once

#include "linear/matrix.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// The drift and the diffusion along one axis, on a line through a point.
struct Line {
  const DriftDiffusion& model;
  size_t axis;
  Vector through;
  double time;

  std::pair<Vector, Vector> at(View places) const {
    const size_t d = through.size();
    Matrix points(d, places.size());
    for (size_t i = 0; i < d; ++i) std::ranges::fill(points.row(i), through[i]);
    std::ranges::copy(places, points.row(axis).begin());
    Matrix drift(d, places.size());
    Matrix diffusion(d * d, places.size());
    model.coefficients(time, points.values, drift.values, diffusion.values);
    const View along = diffusion.row(axis * (d + 1));
    return {{drift.row(axis).begin(), drift.row(axis).end()}, {along.begin(), along.end()}};
  }
};

}  // namespace sgdcast
