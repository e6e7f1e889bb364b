#include "fokker_planck/sweep.hpp"

namespace sgdcast {
namespace {

constexpr size_t reach = QuadStencil::reach;
constexpr size_t piece_nodes = 400;      // At least, so that handing a piece over costs little.
constexpr size_t few_nodes = 8000;       // Their slabs are too short to be taken one by one.
constexpr size_t thread_nodes = 12'000;  // Fewer would not repay the waiting.
constexpr size_t thread_slabs = 8;       // Each thread also takes in so many of its neighbours'.

// Minus zero, since adding that needs no instruction.
struct Nothing {
  SGDCAST_INLINE Quad operator()(size_t /*i*/) const { return -Quad{}; }
};

struct Values {
  const double* x;
  SGDCAST_INLINE Quad operator()(size_t i) const { return load(x + i); }
};

struct Products {
  const double* x;
  const double* y;
  SGDCAST_INLINE Quad operator()(size_t i) const { return load(x + i) * load(y + i); }
};

template <class Source>
SGDCAST_INLINE void fill(Source source, double* out, size_t count) {
  for (size_t i = 0; i < count - 4; i += 4) store(out + i, source(i));
  store(out + count - 4, source(count - 4));
}

int threads_for(size_t slabs, size_t slab, int threads) {
  const size_t most = std::min(slabs * slab / thread_nodes, slabs / thread_slabs);
  return most > 1 ? static_cast<int>(std::min<size_t>(most, thread_count(threads))) : 1;
}

}  // namespace

FluxSweep::FluxSweep(const GridCoefficients& coefficients, const std::vector<AxisDerivatives>& derivatives, int threads)
    : coefficients_(coefficients),
      dimension_(derivatives.size()),
      slab_(coefficients.grid().stride(0)),
      slabs_(coefficients.grid().size() / slab_),
      piece_slabs_(std::min(slabs_, 1 + piece_nodes / slab_)),
      run_slabs_(slabs_ * slab_ < few_nodes ? piece_slabs_ : 1),
      results_((slabs_ + piece_slabs_ - 1) / piece_slabs_),
      crew_(threads_for(slabs_, slab_, threads)),
      rooms_(crew_.size()) {
  stencils_.reserve(dimension_);
  for (const auto& [first, second, pointwise] : derivatives) {
    stencils_.emplace_back(first, second);
    slopes_.emplace_back(pointwise.value());
  }
  // An odd number of cache lines apart, or the slabs of a ring could all compete for the same few places in the cache.
  const size_t pitch = run_slabs_ > 1 ? slab_ : 8 * ((slab_ + 7) / 8 | 1U);
  const size_t ring = run_slabs_ > 1 ? slabs_ + 2 * reach : QuadStencil::taps;
  for (size_t i = 0; i + 1 < dimension_; ++i) {
    const Axis& axis = coefficients.grid().axes[i];
    const size_t stride = coefficients.grid().stride(i);
    for (size_t k = 0; k < axis.cells + 2 * reach; ++k) {
      const size_t turn = axis.is_periodic() ? k : std::clamp(k, reach, axis.cells + reach - 1);
      places_[i].push_back((turn + axis.cells - reach) % axis.cells * stride);
      if (i == 0) slots_.push_back(turn % ring * pitch);
    }
  }
  for (Room& room : rooms_) {
    room.flows.resize(ring * pitch);
    room.masses.resize(run_slabs_ > 1 ? 0 : ring * pitch);
    room.flow.resize(run_slabs_ * slab_);
    room.product.resize(run_slabs_ * slab_);
    room.piece.resize(piece_slabs_ * slab_);
  }
}

// Along the second of three axes.
template <class Base>
SGDCAST_INLINE void FluxSweep::across_middle(const QuadStencil& stencil, Scaled in, Base base, double* out,
                                             size_t count) const {
  const std::vector<size_t>& places = places_[1];
  for (size_t first = 0; first < count; first += slab_) {
    stencil.across(
        0, places.size() - 2 * reach, places[reach + 1], {in.values + first, places.data()}, in.factor,
        [&](size_t i) SGDCAST_LAMBDA { return base(first + i); }, out + first);
  }
}

template <class Base>
SGDCAST_INLINE void FluxSweep::add_slope(size_t axis, Scaled in, Base base, double* out, size_t count) const {
  const QuadStencil& stencil = slopes_[axis];
  if (axis + 1 < dimension_) return across_middle(stencil, in, base, out, count);
  QuadStencil::along(base, out, count, QuadStencil::Along<1>(stencil, in.values, in.factor));
}

// Along an axis within the slabs, of the room's flow and of the axis' own diffusion.
template <class Base>
SGDCAST_INLINE void FluxSweep::add_divergence(size_t axis, const double* masses, Run run, Room& room, Base base,
                                              double* out) const {
  const Stencils& own = stencils_[axis];
  const Scaled spreading = diffused(axis, axis, masses, run, room.product.data());
  if (axis + 1 < dimension_) {
    across_middle(own.second, spreading, base, out, run.count);
    return across_middle(own.first, {room.flow.data(), -1}, Values{out}, out, run.count);
  }
  QuadStencil::along(base, out, run.count, QuadStencil::Along<2>(own.second, spreading.values, spreading.factor),
                     QuadStencil::Along<1>(own.first, room.flow.data(), -1));
}

// The masses times the diffusion (i, j).
SGDCAST_INLINE FluxSweep::Scaled FluxSweep::diffused(size_t i, size_t j, const double* masses, Run run,
                                                     double* spare) const {
  if (const std::optional<double> value = coefficients_.uniform(i, j)) return {masses + run.first, *value};
  fill(Products{&coefficients_.diffusion(i, j)[run.first], masses + run.first}, spare, run.count);
  return {spare, 1};
}

// The flux along one axis, without the derivatives along that axis and the first. If it `is_begun`, the drift's part is
// there already.
SGDCAST_INLINE void FluxSweep::fill_flow(size_t axis, const double* masses, Run run, bool is_begun, Room& room,
                                         double* flow) const {
  const Products drifting{&coefficients_.drift(axis)[run.first], masses + run.first};
  for (size_t j = dimension_; j-- > 1;) {
    if (!coefficients_.couples(axis, j)) continue;
    const auto [values, factor] = diffused(axis, j, masses, run, room.product.data());
    if (is_begun) {
      add_slope(j, {values, -factor}, Values{flow}, flow, run.count);
    } else {
      add_slope(j, {values, -factor}, drifting, flow, run.count);
    }
    is_begun = true;
  }
  if (!is_begun) fill(drifting, flow, run.count);
}

// Adds to the rings the slabs that lie `reach` before these turns.
SGDCAST_INLINE void FluxSweep::take_in(const double* masses, size_t from, size_t to, Room& room) const {
  for (size_t turn = from, next = 0; turn < to; turn = next) {
    const bool is_beyond = turn < reach || turn >= slabs_ + reach;
    next = is_beyond ? turn + 1 : std::min({turn + run_slabs_, to, slabs_ + reach});
    if (is_beyond && !coefficients_.grid().axes[0].is_periodic()) continue;
    const Run run{places_[0][turn], (next - turn) * slab_};
    bool needs_masses = false;
    for (size_t j = 0; j < dimension_; ++j) {
      if (!coefficients_.uniform(0, j)) diffused(0, j, masses, run, &room.diffused[j][slots_[turn]]);
      needs_masses = needs_masses || (coefficients_.uniform(0, j) && (j == 0 || coefficients_.couples(0, j)));
    }
    if (needs_masses && run_slabs_ == 1) fill(Values{masses + run.first}, &room.masses[slots_[turn]], run.count);
    fill_flow(0, masses, run, false, room, &room.flows[slots_[turn]]);
  }
}

// The product on a run of slabs, whose neighbours are in the rings.
SGDCAST_INLINE void FluxSweep::give_out(const double* masses, size_t from, size_t to, Room& room, double* out) const {
  const auto neighbours = [&](size_t j) SGDCAST_LAMBDA {
    if (!coefficients_.uniform(0, j)) return Neighbours{room.diffused[j].data(), slots_.data()};
    return run_slabs_ > 1 ? Neighbours{masses, places_[0].data()} : Neighbours{room.masses.data(), slots_.data()};
  };
  const auto factor = [&](size_t j) SGDCAST_LAMBDA { return coefficients_.uniform(0, j).value_or(1); };
  const Run run{from * slab_, (to - from) * slab_};
  const Stencils& own = stencils_[0];
  own.second.across(from, to, slab_, neighbours(0), factor(0), Nothing{}, out);
  own.first.across(from, to, slab_, {room.flows.data(), slots_.data()}, -1, Values{out}, out);
  for (size_t i = 1; i < dimension_; ++i) {
    const bool couples = coefficients_.couples(i, 0);
    const Products drifting{&coefficients_.drift(i)[run.first], masses + run.first};
    if (couples) slopes_[0].across(from, to, slab_, neighbours(i), -factor(i), drifting, room.flow.data());
    fill_flow(i, masses, run, couples, room, room.flow.data());
    add_divergence(i, masses, run, room, Values{out}, out);
  }
}

// Leaves the product on these slabs in the room's piece. Unless it `is_first`, it goes on from the piece before.
SGDCAST_KERNEL void FluxSweep::sweep_slabs(const double* masses, size_t from, size_t to, bool is_first,
                                           Room& room) const {
  for (size_t k = from; k < to; k += run_slabs_) {
    const size_t end = std::min(k + run_slabs_, to);
    take_in(masses, is_first && k == from ? k : k + 2 * reach, end + 2 * reach, room);
    give_out(masses, k, end, room, &room.piece[(k - from) * slab_]);
  }
}

double FluxSweep::apply(View masses, const PieceUse& use) {
  for (Room& room : rooms_) {
    for (size_t j = 0; j < dimension_; ++j)
      room.diffused[j].resize(coefficients_.uniform(0, j) ? 0 : room.flows.size());
  }
  crew_.run([&](size_t part) {
    Room& room = rooms_[part];
    const size_t first = results_.size() * part / rooms_.size();
    for (size_t piece = first; piece < results_.size() * (part + 1) / rooms_.size(); ++piece) {
      const size_t from = piece * piece_slabs_;
      const size_t to = std::min(from + piece_slabs_, slabs_);
      sweep_slabs(masses.data(), from, to, piece == first, room);
      results_[piece] = use(from * slab_, View(room.piece).first((to - from) * slab_));
    }
  });
  return sum(results_);
}

}  // namespace sgdcast
