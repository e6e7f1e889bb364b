#include "spectrum/modes.hpp"

#include "linear/chebyshev.hpp"

namespace sgdcast {
namespace {

constexpr double tie = 1.1;         // Of two rates.
constexpr double window = 1e-4;     // Of a shift: a lower rate has lost digits.
constexpr double slow = 1e-2;       // The same, times the propagator's time.
constexpr double slowest = 1e-250;  // Beside the fastest jump.
constexpr double lightest = 1e-12;  // Of the masses: less is measured as this.
constexpr double little_decay = 0.6;
constexpr double largest_basis = 3e7;   // Numbers.
constexpr double longest_series = 1e6;  // Its time, times the spectral radius.
constexpr double dearest_power = 5e7;

using Ritz = BlockArnoldi::Ritz;

// A function of the chain that brings some of its modes to the fore.
struct Filter {
  LinearMap map;
  std::function<Complex(Complex)> inverse;  // From its eigenvalue to the mode's, perhaps with an aliased frequency.
  double floor;                             // It resolves the rates between these.
  double ceiling = inf;
  double accuracy = 1e-10;
  bool may_lengthen = false;
};

struct Found {
  std::vector<Mode> modes;
  size_t below = 0;  // Modes under the floor, with the stationary one.
};

class Finder {
 public:
  Finder(const JumpChain& chain, const Grid& grid, const ModeSearch& search, Effort& effort)
      : chain_(chain),
        grid_(grid),
        search_(search),
        effort_(effort),
        stationary_(has_exits(chain) ? 0 : 1),
        wanted_(search.count + stationary_),
        radius_(chain.radius()) {
    // Higher modes reach further into the tails.
    const double least = std::pow(lightest, std::max(1.0, search.count / 8.0));
    const double heaviest = max_abs(search.masses);
    for (const double mass : search.masses)
      units_.push_back(std::pow(std::abs(mass) / heaviest + least, search.forward ? 0.5 : -0.5));
  }

  std::vector<Mode> run() {
    if (!(radius_ > 0)) throw SolverError("nothing moves on this grid");
    const bool is_real = search_.is_real;
    Vector outflows = chain_.outflow;
    std::ranges::nth_element(outflows, outflows.begin() + outflows.size() / 4);
    double floor = outflows[outflows.size() / 4] / square(grid_.longest());
    Found found = is_real ? near_zero(floor, inf, 0) : rightmost(floor);
    if (is_real) floor *= window;
    while (found.below > stationary_) {
      if (floor < slowest * radius_)
        throw SolverError(
            "a rate is below 1e-250 of the fastest, so parts of the state space do not communicate; give "
            "`bounds` about one of them");
      const double ceiling = std::min(2 * floor, found.modes.empty() ? inf : 0.999 * found.modes[0].rate());
      Found lower = near_zero(floor * window, ceiling, std::min(found.below, wanted_));
      found.modes.insert(found.modes.begin(), lower.modes.begin(), lower.modes.end());
      found.below = lower.below;
      floor *= square(window);
    }
    std::ranges::stable_sort(found.modes, {}, &Mode::rate);
    if (found.modes.size() < search_.count) throw SolverError("fewer modes than were asked for stand out on this grid");
    return std::move(found.modes);
  }

 private:
  void apply(View in, Span out) const {
    effort_.spend(chain_.cost());
    search_.forward ? chain_.forward(in, out) : chain_.backward(in, out);
  }

  // As many as a symmetry can make alike.
  size_t block() const {
    const size_t count = search_.count;
    if (grid_.dimension() == 3) return count <= 3 ? count + 1 : std::max<size_t>(4, count - 3);
    return grid_.dimension() == 1 ? 2 : ceil_size(std::sqrt(2.0 * count));
  }

  Found near_zero(double shift, double ceiling, size_t fewest) {
    const auto resolvent = make_resolvent(chain_, grid_, shift, effort_, 60);
    const auto map = [&](View in, Span out) {
      std::ranges::transform(in, out.begin(), [&](double x) { return shift * x; });
      search_.forward ? resolvent->forward(out) : resolvent->backward(out);
    };
    const auto inverse = [&](Complex value) {
      const Complex a = shift - shift / value;
      return search_.discrete ? Complex(std::log1p(2 * a.real() + std::norm(a)) / 2, std::arg(1.0 + a)) : a;
    };
    return *sift({map, inverse, window * shift, ceiling}, fewest);
  }

  // The time grows until the last modes decay well within it. An odd power keeps the signs of a chain's eigenvalues.
  Found rightmost(double& floor) {
    ChebyshevExponential series([this](View in, Span out) { apply(in, out); }, radius_, {});
    const double accuracy = std::clamp(search_.resolution / 1000, 1e-10, 3e-7);
    Vector state;
    for (double time = search_.discrete ? 1 : square(grid_.longest()) / radius_ / 30;; time *= 3) {
      const auto map = [&](View in, Span out) {
        state.assign(in.begin(), in.end());
        if (!search_.discrete) series.advance(state, time, accuracy / 100);
        for (double k = 0; search_.discrete && k < time; ++k) {
          apply(state, out);
          add_scaled(state, 1, out);
        }
        std::ranges::copy(state, out.begin());
      };
      floor = slow / time;
      const bool may_lengthen =
          search_.discrete ? time * chain_.cost() < dearest_power : time * radius_ < longest_series;
      std::optional<Found> found =
          sift({map, [&](Complex value) { return std::log(value) / time; }, floor, inf, accuracy, may_lengthen}, 0);
      if (!found) continue;
      for (Mode& mode : found->modes) set_frequency(mode);
      return std::move(*found);
    }
  }

  // By Rayleigh's quotient, which does not alias.
  void set_frequency(Mode& mode) const {
    std::array<Vector, 2> parts;
    for (const Complex x : mode.vector) {
      parts[0].push_back(x.real());
      parts[1].push_back(x.imag());
    }
    std::array images = parts;
    for (size_t k = 0; k < 2; ++k) apply(parts[k], images[k]);
    Complex value(dot(parts[0], images[0]) + dot(parts[1], images[1]),
                  dot(parts[0], images[1]) - dot(parts[1], images[0]));
    value /= dot(parts[0], parts[0]) + dot(parts[1], parts[1]);
    mode.value.imag(std::abs(search_.discrete ? std::arg(1.0 + value) : value.imag()));
    for (Complex& x : mode.vector) x = value.imag() < 0 ? std::conj(x) : x;
  }

  bool is_split(const Filter& filter, Complex value) const {
    const Complex mode = filter.inverse(value);
    const double nearest_real = filter.inverse(std::copysign(std::abs(value), value.real())).imag();
    return value.imag() != 0 && std::abs(std::abs(mode.imag()) - std::abs(nearest_real)) <
                                    std::max(search_.resolution * std::abs(mode.real()), filter.floor / 100);
  }

  // Nothing if a longer filter would serve better.
  std::optional<Found> sift(const Filter& filter, size_t fewest) {
    const double size = chain_.size();
    Vector plain(chain_.size());
    const auto in_units = [&](View in, Span out) {
      std::ranges::transform(in, units_, plain.begin(), std::multiplies());
      filter.map(plain, out);
      std::ranges::transform(out, units_, out.begin(), std::divides());
    };
    BlockArnoldi arnoldi(in_units, chain_.size(), block());
    const double most = std::min({size, 150 + 12.0 * wanted_, largest_basis / size});
    for (size_t more = 2 * wanted_ + 4 * block();; more = std::max<size_t>(6, arnoldi.products() / 4)) {
      const double reached = std::min<double>(size, arnoldi.products() + more);
      effort_.spend(4 * more * reached * size + 40 * std::pow(reached, 3));
      arnoldi.extend(more);
      std::vector<Ritz> pairs = arnoldi.ritz_pairs();
      std::erase_if(pairs, [&](const Ritz& ritz) { return ritz.value.imag() < 0 && !is_split(filter, ritz.value); });
      const auto rate = [&](size_t k) { return -filter.inverse(pairs[k].value).real(); };
      size_t count = 0;
      bool is_settled = true;
      for (; count < pairs.size(); ++count) {
        const Ritz& ritz = pairs[count];
        const double share = ritz.residual / std::abs(ritz.value);
        // Far above the ceiling there is only rounding, of either sign.
        const double distance = std::abs(filter.inverse(ritz.value));
        if (distance > filter.ceiling || (count >= wanted_ && rate(count) > tie * rate(wanted_ - 1))) {
          is_settled = is_settled &&
                       (share < 0.03 || distance > 30 * std::min(filter.ceiling, count > 0 ? rate(count - 1) : inf));
          break;
        }
        is_settled = is_settled && share < (count < wanted_ && rate(count) > filter.floor ? filter.accuracy : 1e-5);
      }
      if (is_settled && count >= (filter.ceiling < inf ? fewest : wanted_)) {
        pairs.resize(count);
        return collected(filter, arnoldi, pairs);
      }
      if (filter.may_lengthen && pairs.size() > wanted_ + 1 && std::abs(pairs[wanted_ + 1].value) > little_decay)
        return std::nullopt;
      if (reached >= most) throw SolverError("the modes did not converge; ask for fewer, or give tighter `bounds`");
    }
  }

  Found collected(const Filter& filter, const BlockArnoldi& arnoldi, const std::vector<Ritz>& pairs) const {
    Found found;
    for (const Ritz& ritz : pairs) {
      Mode mode{filter.inverse(ritz.value)};
      if (mode.rate() < -filter.floor) throw SolverError("a mode grows on this grid; give more `cells`");
      if (mode.rate() < filter.floor) {
        ++found.below;
        continue;
      }
      mode.vector = arnoldi.expanded(ritz);
      std::ranges::transform(mode.vector, units_, mode.vector.begin(), std::multiplies());
      if (is_split(filter, ritz.value)) {
        for (Complex& x : mode.vector) x = x.real() + x.imag();  // Its conjugate gives the difference.
        mode.value.imag(0);
      }
      found.modes.push_back(std::move(mode));
    }
    return found;
  }

  const JumpChain& chain_;
  const Grid& grid_;
  const ModeSearch& search_;
  Effort& effort_;
  size_t stationary_;
  size_t wanted_;
  double radius_;
  Vector units_;  ///< Of a vector, at each node.
};

}  // namespace

std::vector<Mode> slow_modes(const JumpChain& chain, const Grid& grid, const ModeSearch& search, Effort& effort) {
  return Finder(chain, grid, search, effort).run();
}

}  // namespace sgdcast
