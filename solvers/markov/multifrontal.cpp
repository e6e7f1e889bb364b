#include "core/reduce.hpp"
#include "linear/matrix.hpp"
#include "markov/resolvents.hpp"

namespace sgdcast {
namespace {

using Front = Dissection::Front;

// A factor's line for pivot k runs over whole groups of four, with zeros up to k.
size_t line_begin(size_t k) { return (k + 1) / 4 * 4; }
size_t padded(size_t size) { return (size + 3) / 4 * 4; }

// Eliminates the pivots from `first` to `last` of a dense matrix of rates, each as the sum of what leaves its node.
// Row k - first of `columns` receives column k of the lower factor.
SGDCAST_KERNEL void eliminate_panel(Matrix& rates, size_t first, size_t last, double* leak, double* inverses,
                                    Matrix& columns) {
  const size_t size = rates.rows;
  for (size_t i = first; i < size; ++i) {
    for (size_t k = first; k < last; ++k) columns(k - first, i) = rates(i, k);
  }
  for (size_t k = first; k < last; ++k) {
    double* __restrict column = columns.row(k - first).data();
    const double* __restrict row = rates.row(k).data();
    const double inverse = inverses[k] =
        1 / (leak[k] + interleaved_sum(size - k - 1, [=](size_t j) { return row[k + 1 + j]; }));
    const double own_leak = leak[k];
    for (size_t i = k + 1; i < size; ++i) leak[i] += (column[i] *= inverse) * own_leak;
    for (size_t later = k + 1; later < last; ++later) {
      double* __restrict other_row = rates.row(later).data();
      double* __restrict other_column = columns.row(later - first).data();
      const double into = column[later];
      const double out = row[later];
      for (size_t j = later + 1; j < size; ++j) {
        other_row[j] += into * row[j];
        other_column[j] += out * column[j];
      }
    }
  }
}

class Multifrontal final : public Resolvent {
 public:
  Multifrontal(const JumpChain& chain, Dissection order, double shift, Effort& effort)
      : order_(std::move(order)), inverses_(chain.size()), effort_(effort) {
    upper_.reserve(static_cast<size_t>(order_.entries / 2));
    lower_.reserve(upper_.capacity());
    Vector leak(chain.size());
    for (size_t node = 0; node < chain.size(); ++node)
      leak[order_.places[node]] = shift + chain.arrive[node] + chain.lost[node];
    std::vector<Remainder> waiting;
    std::vector<size_t> slots(chain.size());
    Vector own_leak(order_.widest);
    Matrix columns(panel, order_.widest);
    for (const Front& front : order_.fronts) {
      for (size_t k = 0; k < front.size(); ++k) slots[place_in(front, k)] = k;
      Matrix rates = assembled(chain, front, slots);
      for (size_t child = 0; child < front.children; ++child) {
        add_remainder(waiting.back(), slots, rates);
        waiting.pop_back();
      }
      gather(front, leak, own_leak.data());
      eliminate(front, rates, own_leak, columns);
      scatter(front, own_leak.data(), leak);
      waiting.push_back({&front, std::move(rates)});
    }
    order_.arrivals = {};
  }

  void backward(Span f) const override { solve(f, false); }
  void forward(Span masses) const override { solve(masses, true); }

 private:
  static constexpr size_t panel = 24;

  // What a front leaves among the nodes of its border.
  struct Remainder {
    const Front* front;
    Matrix rates;
  };

  SGDCAST_INLINE static size_t place_in(const Front& front, size_t slot) {
    return slot < front.count ? front.first + slot : front.border[slot - front.count];
  }
  SGDCAST_INLINE static void gather(const Front& front, View all, double* own) {
    for (size_t k = 0; k < front.count; ++k) own[k] = all[front.first + k];
    for (size_t k = 0; k < front.border.size(); ++k) own[front.count + k] = all[front.border[k]];
  }
  SGDCAST_INLINE static void scatter(const Front& front, const double* own, Span all) {
    for (size_t k = 0; k < front.count; ++k) all[front.first + k] = own[k];
    for (size_t k = 0; k < front.border.size(); ++k) all[front.border[k]] = own[front.count + k];
  }

  Matrix assembled(const JumpChain& chain, const Front& front, std::span<const size_t> slots) const {
    Matrix rates(front.size(), front.size());
    for (size_t i = 0; i < front.count; ++i) {
      const size_t node = order_.nodes[front.first + i];
      for (size_t k = chain.starts[node]; k < chain.starts[node + 1]; ++k) {
        if (const size_t to = order_.places[chain.targets[k]]; to > front.first + i)
          rates(i, slots[to]) += chain.rates[k];
      }
      for (const auto [from, jump] : order_.arrivals_at(front.first + i)) rates(slots[from], i) += chain.rates[jump];
    }
    return rates;
  }

  static void add_remainder(const Remainder& remainder, std::span<const size_t> slots, Matrix& rates) {
    const Front& child = *remainder.front;
    std::vector<size_t> to(child.border.size());
    for (size_t k = 0; k < to.size(); ++k) to[k] = slots[child.border[k]];
    for (size_t i = 0; i < to.size(); ++i) {
      const View from = remainder.rates.row(child.count + i).subspan(child.count);
      const Span row = rates.row(to[i]);
      for (size_t j = 0; j < to.size(); ++j) row[to[j]] += from[j];
    }
  }

  void eliminate(const Front& front, Matrix& rates, Span leak, Matrix& columns) {
    const size_t size = front.size();
    const auto keep = [size](Vector& factor, size_t k, View line) {
      factor.resize(factor.size() + k + 1 - line_begin(k));
      append(factor, line.subspan(k + 1, size - k - 1));
      factor.resize(factor.size() + padded(size) - size);
    };
    effort_.spend(10 * square(size));
    for (size_t first = 0; first < front.count; first += panel) {
      const size_t last = std::min(first + panel, front.count);
      effort_.spend((last - first) * square(size - first) / 2);
      eliminate_panel(rates, first, last, leak.data(), &inverses_[front.first], columns);
      for (size_t k = first; k < last; ++k) {
        keep(upper_, k, rates.row(k));
        keep(lower_, k, columns.row(k - first));
      }
      if (last == size) break;
      multiply_add(size - last, last - first, size - last, {&columns(0, last), 1, columns.columns}, &rates(first, last),
                   size, &rates(last, last), size);
    }
  }

  // Each unknown in turn is pushed along its line of one factor, and then pulled back along its line of the other.
  SGDCAST_KERNEL void sweep(Span x, Span own, bool is_forward) const {
    const double* line = (is_forward ? upper_ : lower_).data();
    for (const Front& front : order_.fronts) {
      const size_t end = padded(front.size());
      gather(front, x, own.data());
      for (size_t k = 0; k < front.count; ++k) {
        const double value = is_forward ? own[k] * inverses_[front.first + k] : own[k];
        for (size_t j = line_begin(k); j < end; j += 4, line += 4) add_to(&own[j], value * load(line));
      }
      scatter(front, own.data(), x);
    }
    line = (is_forward ? lower_ : upper_).data() + upper_.size();
    for (size_t index = order_.fronts.size(); index-- > 0;) {
      const Front& front = order_.fronts[index];
      const size_t end = padded(front.size());
      gather(front, x, own.data());
      std::fill(own.begin() + front.size(), own.begin() + end, 0);
      for (size_t k = front.count; k-- > 0;) {
        Quad total{};
        for (size_t j = end; j > line_begin(k); j -= 4) total += load(line -= 4) * load(&own[j - 4]);
        const double inverse = inverses_[front.first + k];
        x[front.first + k] = own[k] =
            is_forward ? own[k] * inverse + lane_sum(total) : (own[k] + lane_sum(total)) * inverse;
      }
    }
  }

  void solve(Span x, bool is_forward) const {
    effort_.spend(2 * order_.entries + 30.0 * x.size());
    Vector ordered(x.size());
    for (size_t place = 0; place < x.size(); ++place) ordered[place] = x[order_.nodes[place]];
    Vector own(padded(order_.widest));
    sweep(ordered, own, is_forward);
    for (size_t place = 0; place < x.size(); ++place) x[order_.nodes[place]] = ordered[place];
  }

  Dissection order_;
  Vector upper_, lower_;  ///< With the signs of rates. They hold the rows of U and the columns of L.
  Vector inverses_;       ///< Of the pivots.
  Effort& effort_;
};

}  // namespace

std::unique_ptr<Resolvent> multifrontal_resolvent(const JumpChain& chain, Dissection order, double shift,
                                                  Effort& effort) {
  return std::make_unique<Multifrontal>(chain, std::move(order), shift, effort);
}

}  // namespace sgdcast
