#include "committee/relu.hpp"

#include <array>

namespace sgdcast {
namespace {

// A value with its derivatives by the ten distinct covariances of up to four fields.
struct Dual {
  double value = 0;
  std::array<double, 10> slopes{};
};

Dual chain(double value, double p, const Dual& a, double q = 0, const Dual& b = {}) {
  Dual result{value};
  for (size_t k = 0; k < result.slopes.size(); ++k) result.slopes[k] = p * a.slopes[k] + q * b.slopes[k];
  return result;
}

Dual operator+(const Dual& a, const Dual& b) { return chain(a.value + b.value, 1, a, 1, b); }
Dual operator-(const Dual& a, const Dual& b) { return chain(a.value - b.value, 1, a, -1, b); }
Dual operator*(const Dual& a, const Dual& b) { return chain(a.value * b.value, b.value, a, a.value, b); }
Dual operator/(const Dual& a, const Dual& b) {
  return chain(a.value / b.value, 1 / b.value, a, -a.value / square(b.value), b);
}
Dual operator*(double p, const Dual& a) { return chain(p * a.value, p, a); }

double plain(double x) { return x; }
double plain(const Dual& x) { return x.value; }
double root(double x) { return std::sqrt(std::max(x, 1e-60)); }
Dual root(const Dual& x) { return chain(root(x.value), x.value > 1e-60 ? 0.5 / root(x.value) : 0, x); }
double arcsine(double x) { return std::asin(std::clamp(x, -1.0, 1.0)); }
Dual arcsine(const Dual& x) {
  return chain(arcsine(x.value), std::abs(x.value) < 1 ? 1 / std::sqrt(1 - square(x.value)) : 0, x);
}

template <class Number>
using Local = std::array<std::array<Number, 4>, 4>;

constexpr size_t pair_index(size_t p, size_t q) { return std::max(p, q) * (std::max(p, q) + 1) / 2 + std::min(p, q); }

template <class Number>
Number area(const Local<Number>& c, size_t p, size_t q) {
  return root(c[p][p] * c[q][q] - c[p][q] * c[p][q]);
}

// The probability that both are positive.
template <class Number>
Number quadrant(const Number& covariance, const Number& first, const Number& second) {
  return Number{0.25} + 1 / (2 * pi) * arcsine(covariance / root(first * second));
}

// The derivative by c(p, q) of the probability that all n fields are positive.
template <class Number>
Number face(const Local<Number>& c, size_t n, size_t p, size_t q) {
  const Number determinant = c[p][p] * c[q][q] - c[p][q] * c[p][q];
  Number rest{n == 2 ? 1.0 : 0.5};
  if (n == 4) {
    const size_t r = p != 0 && q != 0 ? 0 : p != 1 && q != 1 ? 1 : 2;
    const size_t s = 6 - p - q - r;
    const auto given = [&](size_t a, size_t b) {
      return determinant * c[a][b] -
             (c[a][p] * (c[q][q] * c[b][p] - c[p][q] * c[b][q]) + c[a][q] * (c[p][p] * c[b][q] - c[p][q] * c[b][p]));
    };
    rest = quadrant(given(r, s), given(r, r), given(s, s));
  }
  return 1 / (2 * pi) * (rest / root(determinant));
}

class ReluAveraging final : public Averaging {
 public:
  ReluAveraging(size_t sounding, double noise_variance) : sounding_(sounding), noise_variance_(noise_variance) {
    const Quadrature panel = Law::uniform(0, 1).gauss_rule(7);
    constexpr std::array<double, 5> cuts{0, 0.003, 0.03, 0.25, 1};
    for (size_t k = 0; k < 7 * (cuts.size() - 1); ++k) {  // In t = 1 - u^2, crowded where fields may be parallel.
      const double width = cuts[k / 7 + 1] - cuts[k / 7];
      const double u = cuts[k / 7] + width * panel.nodes[k % 7];
      path_.nodes.push_back(1 - u * u);
      path_.weights.push_back(2 * u * width * panel.weights[k % 7]);
    }
  }

  void evaluate(const Fields& at, Averages& values, const Averages* weights, Fields* gradient) override {
    weights == nullptr ? sum_terms<double>(at, values, weights, gradient)
                       : sum_terms<Dual>(at, values, weights, gradient);
  }

 private:
  // The distinct fields among four, and where each of the four stands among them.
  struct Term {
    std::array<size_t, 4> fields{};
    std::array<size_t, 4> places{};
    size_t count = 0;

    explicit Term(const std::array<size_t, 4>& wanted) {
      for (size_t k = 0; k < 4; ++k) {
        places[k] = std::find(fields.begin(), fields.begin() + count, wanted[k]) - fields.begin();
        if (places[k] == count) fields[count++] = wanted[k];
      }
    }
  };

  template <class Number>
  void sum_terms(const Fields& at, Averages& values, const Averages* weights, Fields* gradient) const {
    const size_t fields = at.signs.size();
    const Vector& s = at.signs;
    // Evaluates one term, and hands back its share of the gradient by the covariance.
    const auto term = [&](const std::array<size_t, 4>& wanted, [[maybe_unused]] double weight, auto formula) {
      const Term t(wanted);
      Local<Number> c{};
      for (size_t p = 0; p < t.count; ++p) {
        for (size_t q = 0; q < t.count; ++q) {
          const double entry = at.covariance(t.fields[p], t.fields[q]);
          c[p][q] = Number{p == q ? entry * (1 + 1e-13) + 1e-20 : entry};
          if constexpr (std::is_same_v<Number, Dual>) c[p][q].slopes[pair_index(p, q)] = 1;
        }
      }
      const Number value = formula(c, t);
      if constexpr (std::is_same_v<Number, Dual>) {
        for (size_t p = 0; p < t.count; ++p) {
          for (size_t q = 0; q <= p; ++q)
            gradient->covariance(t.fields[p], t.fields[q]) += weight * value.slopes[pair_index(p, q)];
        }
      }
      return plain(value);
    };
    const auto pull = [](const Local<Number>& c, const Term& t) {
      const size_t b = t.places[1];
      const size_t a = t.places[2];
      return a == 0
                 ? 0.5 * c[b][0]
                 : 1 / (2 * pi) * (c[0][b] * area(c, 0, a) / c[0][0]) + c[b][a] * quadrant(c[0][a], c[0][0], c[a][a]);
    };
    const auto both_active = [](const Local<Number>& c, const Term& t) {
      return t.count == 1 ? Number{0.5} : quadrant(c[0][1], c[0][0], c[1][1]);
    };
    const auto fourth = [this](const Local<Number>& c, const Term& t) {
      return orthant_product(c, t.count, t.places[2], t.places[3]);
    };

    for (size_t i = 0; i < values.pull.rows; ++i) {
      for (size_t b = 0; b < fields; ++b) {
        const double weight = weights != nullptr ? weights->pull(i, b) : 0;
        values.pull(i, b) = 0;
        for (size_t a = 0; a < sounding_; ++a) {
          const double value = term({i, b, a, a}, weight * s[a], pull);
          values.pull(i, b) += s[a] * value;
          if (gradient != nullptr) gradient->signs[a] += weight * value;
        }
      }
      for (size_t k = i; k < values.pull.rows; ++k) {
        const double weight = weights != nullptr ? weights->scatter(i, k) : 0;
        values.scatter(i, k) = noise_variance_ * term({i, k, k, k}, weight * noise_variance_, both_active);
        for (size_t ab = 0; ab < sounding_ * sounding_; ++ab) {
          const size_t a = ab / sounding_;
          const size_t b = ab % sounding_;
          if (b > a) continue;
          const double copies = a == b ? 1 : 2;
          const double value = copies * term({i, k, a, b}, weight * copies * s[a] * s[b], fourth);
          values.scatter(i, k) += s[a] * s[b] * value;
          if (gradient == nullptr) continue;
          gradient->signs[a] += weight * s[b] * value;
          gradient->signs[b] += weight * s[a] * value;
        }
      }
    }
  }

  // <z_a z_b> over the orthant in which all n fields are positive.
  template <class Number>
  Number orthant_product(const Local<Number>& c, size_t n, size_t a, size_t b) const {
    Local<Number> f{};
    for (size_t p = 0; p < n; ++p) {
      for (size_t q = 0; q < p; ++q) f[p][q] = f[q][p] = face(c, n, p, q);
    }
    Number probability{orthant_probability(c, n)};
    Number total{};
    for (size_t p = 0; p < n; ++p) {
      for (size_t q = 0; q < n; ++q) f[p][p] = q == p ? f[p][p] : f[p][p] - c[p][q] * f[p][q] / c[p][p];
      for (size_t q = 0; q < n; ++q) {
        total = total + c[a][p] * f[p][q] * c[q][b];
        if constexpr (std::is_same_v<Number, Dual>)
          probability.slopes[pair_index(p, q)] = f[p][q].value / (p == q ? 2 : 1);
      }
    }
    return total + c[a][b] * probability;
  }

  template <class Number>
  double orthant_probability(const Local<Number>& c, size_t n) const {
    double probability = std::ldexp(1.0, -static_cast<int>(n));
    for (size_t k = 0; k < (n == 4 ? path_.nodes.size() : 1); ++k) {
      Local<double> shrunk{};
      for (size_t pq = 0; pq < 16; ++pq)
        shrunk[pq / 4][pq % 4] = plain(c[pq / 4][pq % 4]) * (pq % 5 == 0 || n < 4 ? 1 : path_.nodes[k]);
      for (size_t p = 0; p < n; ++p) {
        for (size_t q = 0; q < p; ++q) {
          probability += n == 4 ? path_.weights[k] * plain(c[p][q]) * face(shrunk, n, p, q)
                                : (quadrant(shrunk[p][q], shrunk[p][p], shrunk[q][q]) - 0.25) / (n == 3 ? 2 : 1);
        }
      }
    }
    return probability;
  }

  size_t sounding_;  ///< The fields that add to the output.
  double noise_variance_;
  Quadrature path_;
};

}  // namespace

std::unique_ptr<Averaging> relu_averaging(size_t sounding, double noise_variance) {
  return std::make_unique<ReluAveraging>(sounding, noise_variance);
}

}  // namespace sgdcast
