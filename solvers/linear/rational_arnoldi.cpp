#include "linear/rational_arnoldi.hpp"

namespace sgdcast {

RationalArnoldi::RationalArnoldi(Vector x, View probe) : probe_(probe), length_(norm(x)) {
  scale(x, 1 / length_);
  basis_.push_back(std::move(x));
}

View RationalArnoldi::extend(double shift, Vector solution) {
  readings_.push_back(length_ * dot(probe_, basis_.back()));
  shifts_.push_back(shift);
  columns_.push_back(orthonormalise(basis_, solution));
  basis_.push_back(std::move(solution));
  return columns_.back();
}

// With the columns H and the shifts S, the basis V has A V H = V (H S - 1). It is solved for the transpose.
Exponentials RationalArnoldi::function() const {
  const size_t size = solves();
  Matrix h(size, size);
  Matrix image(size, size);
  for (size_t j = 0; j < size; ++j) {
    std::ranges::copy(View(columns_[j]).first(std::min(size, j + 2)), h.row(j).begin());
    add_scaled(image.row(j), shifts_[j], h.row(j));
    image(j, j) -= 1;
  }
  const std::optional<Matrix> transposed = solve(h, image);
  return transposed ? exponentials(*transposed, identity(size).row(0), readings_) : Exponentials();
}

}  // namespace sgdcast
