#include "least_squares/data_noise.hpp"

#include <array>

#include "core/reduce.hpp"

namespace sgdcast {
namespace {

constexpr size_t panel = 128;                 // Rows handled at once.
constexpr double largest_table = 64'000'000;  // Numbers: 512 MB.

SGDCAST_INLINE size_t triangle(size_t n) { return n * (n + 1) / 2; }

double row_product_cost(size_t rows, size_t modes) { return 4.0 * rows * square(modes + 1); }
double table_product_cost(size_t modes) { return 5 * square(triangle(modes + 1)); }  // It runs at memory speed.

double table_cost(size_t rows, size_t modes, double products) {
  const double pairs = triangle(modes + 1);
  return square(pairs) / 2 > largest_table ? inf : rows * square(pairs) + products * table_product_cost(modes);
}

// y = a x, for the lower triangle of a symmetric a stored row by row. The table is too large for the cache, so each
// entry is read once, and four rows share each pass over x and y.
SGDCAST_KERNEL void symmetric_product(const double* a, const double* x, double* y, size_t size) {
  std::fill_n(y, size, 0);
  for (size_t first = 0; first < size; first += 4) {
    const size_t shared = first + 4 <= size ? first : 0;
    std::array<Quad, 4> sums{};
    for (size_t j = 0; j < shared; j += 4) {
      Quad column = load(y + j);
#pragma GCC unroll 4
      for (size_t r = 0; r < 4; ++r) {
        const Quad entries = load(a + triangle(first + r) + j);
        sums[r] += entries * load(x + j);
        column += entries * x[first + r];
      }
      store(y + j, column);
    }
    for (size_t i = first; i < std::min(first + 4, size); ++i) {
      const double* row = a + triangle(i);
      y[i] += lane_sum(sums[i - first]) + inline_dot(row + shared, x + shared, i + 1 - shared);
      for (size_t j = shared; j < i; ++j) y[j] += x[i] * row[j];
    }
  }
}

// With z = (x, r), both directions of the noise are parts of one self-adjoint map, W -> E[zz' (z'Wz)].
class DataNoise final : public GradientNoise {
 public:
  DataNoise(std::shared_ptr<const Matrix> samples, Vector eigenvalues, double products)
      : GradientNoise(std::move(eigenvalues), true), samples_(std::move(samples)) {
    if (table_cost(samples_->rows, modes(), products) < products * row_product_cost(samples_->rows, modes()))
      tabulate();
  }

  void apply(View second, View cross, double constant, Span out) const override {
    Matrix w = bordered(second);
    for (size_t i = 0; i < cross.size(); ++i) w(i, modes()) = w(modes(), i) = -cross[i];
    w(modes(), modes()) = constant;
    centre(fourth_moment(w), second, out);
  }

  double apply_transposed(View weight, Span second, Span cross) const override {
    const Matrix image = fourth_moment(bordered(weight));
    centre(image, weight, second);
    for (size_t i = 0; i < modes(); ++i) cross[i] = -2 * image(modes(), i);
    return image(modes(), modes());
  }

  double cost() const override {
    return table_.empty() ? row_product_cost(samples_->rows, modes()) : table_product_cost(modes());
  }

 private:
  Matrix bordered(View inner) const {
    Matrix w(modes() + 1, modes() + 1);
    for (size_t i = 0; i < modes(); ++i) std::ranges::copy(inner.subspan(i * modes(), modes()), w.row(i).begin());
    return w;
  }

  void centre(const Matrix& image, View inner, Span out) const {
    for_each_entry([&](size_t k, size_t, size_t i, size_t j) {
      out[k] = image(i, j) - eigenvalues()[i] * eigenvalues()[j] * inner[k];
    });
  }

  Matrix fourth_moment(const Matrix& w) const {
    Matrix image = table_.empty() ? through_rows(w) : through_table(w);
    for (size_t i = 0; i < image.rows; ++i) {
      for (size_t j = 0; j < i; ++j) image(j, i) = image(i, j);
    }
    return image;
  }

  // This and the next fill at least the lower triangle.
  Matrix through_rows(const Matrix& w) const {
    const size_t n = w.rows;
    Matrix image(n, n);
    Matrix work(panel, n);
    for (size_t first = 0; first < samples_->rows; first += panel) {
      const size_t count = std::min(panel, samples_->rows - first);
      const double* z = samples_->row(first).data();
      std::ranges::fill(work.values, 0);
      multiply_add(count, n, n, {z, n, 1}, w.values.data(), n, work.values.data(), n);
      for (size_t r = 0; r < count; ++r) {
        const double form = dot(work.row(r), samples_->row(first + r)) / samples_->rows;
        for (size_t i = 0; i < n; ++i) work(r, i) = form * z[r * n + i];
      }
      for (size_t i = 0; i < n; i += 16) {
        const size_t height = std::min<size_t>(16, n - i);
        multiply_add(height, count, i + height, {z + i, 1, n}, work.values.data(), n, image.row(i).data(), n);
      }
    }
    return image;
  }

  Matrix through_table(const Matrix& w) const {
    const size_t pairs = triangle(w.rows);
    Vector packed(2 * pairs);
    for (size_t i = 0, k = 0; i < w.rows; ++i) {
      for (size_t j = 0; j <= i; ++j) packed[k++] = i == j ? w(i, i) : 2 * w(i, j);
    }
    symmetric_product(table_.data(), packed.data(), &packed[pairs], pairs);
    Matrix image(w.rows, w.rows);
    for (size_t i = 0; i < w.rows; ++i) std::copy_n(&packed[pairs + triangle(i)], i + 1, image.row(i).begin());
    return image;
  }

  void tabulate() {
    const size_t n = modes() + 1;
    const size_t pairs = triangle(n);
    constexpr size_t strip = 64;
    table_.resize(triangle(pairs));
    Matrix products(4 * panel, pairs);
    Matrix sums(strip, pairs);
    for (size_t first = 0; first < samples_->rows; first += products.rows) {
      const size_t count = std::min(products.rows, samples_->rows - first);
      for (size_t r = 0; r < count; ++r) {
        const View z = samples_->row(first + r);
        for (size_t i = 0, k = 0; i < n; ++i) {
          for (size_t j = 0; j <= i; ++j) products(r, k++) = z[i] * z[j];
        }
      }
      for (size_t k = 0; k < pairs; k += strip) {
        const size_t height = std::min(strip, pairs - k);
        std::ranges::fill(sums.values, 0);
        multiply_add(height, count, k + height, {&products(0, k), 1, pairs}, products.values.data(), pairs,
                     sums.values.data(), pairs);
        for (size_t i = 0; i < height; ++i)
          add_scaled({&table_[triangle(k + i)], k + i + 1}, 1.0 / samples_->rows, sums.row(i));
      }
    }
  }

  std::shared_ptr<const Matrix> samples_;
  Vector table_;  ///< E z_i z_j z_k z_l: the lower triangle over pairs.
};

class DiagonalDataNoise final : public GradientNoise {
 public:
  DiagonalDataNoise(Matrix samples, Vector eigenvalues) : GradientNoise(std::move(eigenvalues), false) {
    for (double& value : samples.values) value *= value;
    moments_ = gram(samples);
    scale(moments_.values, 1.0 / samples.rows);
    for (size_t i = 0; i < modes(); ++i) moments_(i, i) -= square(this->eigenvalues()[i]);
  }

  void apply(View second, View /*cross*/, double constant, Span out) const override {
    for (size_t i = 0; i < modes(); ++i) out[i] = dot(second, moments_.row(i)) + constant * moments_(i, modes());
  }

  double apply_transposed(View weight, Span second, Span cross) const override {
    apply(weight, {}, 0, second);
    std::ranges::fill(cross, 0);
    return dot(weight, moments_.row(modes()));
  }

  double cost() const override { return 2.0 * moments_.values.size(); }

 private:
  Matrix moments_;
};

}  // namespace

std::shared_ptr<const GradientNoise> data_noise(std::shared_ptr<const Matrix> samples, Vector eigenvalues,
                                                double products) {
  return std::make_shared<DataNoise>(std::move(samples), std::move(eigenvalues), products);
}

std::shared_ptr<const GradientNoise> diagonal_data_noise(const Matrix& samples, Vector eigenvalues) {
  return std::make_shared<DiagonalDataNoise>(samples, std::move(eigenvalues));
}

double data_noise_cost(size_t rows, size_t modes, double products) {
  return std::min(table_cost(rows, modes, products), products * row_product_cost(rows, modes));
}

}  // namespace sgdcast
