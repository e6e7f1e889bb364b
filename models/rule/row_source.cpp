#include "rule/row_source.hpp"

namespace sgdcast {

RowSource::RowSource(size_t rows, size_t lanes, RowOrder order)
    : rows_(rows), order_(order), chosen_(lanes), uniforms_(lanes) {
  if (order == RowOrder::shuffled) permutations_.resize(rows * lanes);
  for (size_t i = 0; i < permutations_.size(); ++i) permutations_[i] = static_cast<std::uint32_t>(i % rows);
}

const size_t* RowSource::draw(Random& random) {
  if (order_ != RowOrder::sequential) random.fill_uniform(uniforms_);
  const auto below = [&](size_t lane, size_t count) {
    return std::min<size_t>(count - 1, static_cast<std::int64_t>(uniforms_[lane] * static_cast<std::int64_t>(count)));
  };
  for (size_t lane = 0; lane < chosen_.size(); ++lane) {
    if (order_ == RowOrder::random) {
      chosen_[lane] = below(lane, rows_);
    } else if (order_ == RowOrder::sequential) {
      chosen_[lane] = position_;
    } else {  // One step of a Fisher-Yates shuffle.
      std::uint32_t* rest = &permutations_[lane * rows_ + position_];
      std::swap(rest[0], rest[below(lane, rows_ - position_)]);
      chosen_[lane] = rest[0];
    }
  }
  position_ = position_ + 1 == rows_ ? 0 : position_ + 1;
  return chosen_.data();
}

}  // namespace sgdcast
