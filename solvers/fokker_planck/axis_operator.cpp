#include "fokker_planck/axis_operator.hpp"

namespace sgdcast {

void AxisOperator::add(View in, Span out) const {
  const size_t inner = cells_ - std::min(cells_, 2 * reach());
  for (size_t entry = 0; inner > 0 && entry < rows_.columns; ++entry)
    add_scaled(out.subspan(reach(), inner), rows_(reach(), entry), in.subspan(entry));
  for (size_t end = 0; end < cells_ - inner; ++end) {
    const size_t k = end < reach() ? end : end + inner;
    for (size_t entry = 0; entry < rows_.columns; ++entry) out[k] += row(k)[entry] * in[column(k, entry)];
  }
}

}  // namespace sgdcast
