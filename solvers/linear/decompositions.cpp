#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>

#include "core/reduce.hpp"
#include "linear/arnoldi.hpp"

namespace sgdcast {
namespace {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::MatrixXd to_eigen(const Matrix& a) { return Eigen::Map<const RowMajor>(a.values.data(), a.rows, a.columns); }

Matrix from_eigen(const Eigen::MatrixXd& a) {
  Matrix b(a.rows(), a.cols());
  Eigen::Map<RowMajor>(b.values.data(), a.rows(), a.cols()) = a;
  return b;
}

SGDCAST_KERNEL void rotate(Span first, Span second, double cosine, double sine) {
  for (size_t k = 0; k < first.size(); ++k) {
    const double kept = first[k];
    first[k] = cosine * kept + sine * second[k];
    second[k] = cosine * second[k] - sine * kept;
  }
}

SGDCAST_KERNEL double absolute_dot(View x, View y) {
  return interleaved_sum(x.size(), [=](size_t k) { return std::abs(x[k] * y[k]); });
}

// Rotates pairs of rows until all are orthogonal (one-sided Jacobi). A short row must be so to the rounding of its own
// square, since the data multiply what it has along a long one by that one's length.
void orthogonalise_rows(Matrix& a) {
  const double tolerance = std::numeric_limits<double>::epsilon() * std::sqrt(4 * a.columns);
  Vector squares(a.rows);
  for (int sweep = 0; sweep < 60; ++sweep) {
    for (size_t i = 0; i < a.rows; ++i) squares[i] = dot(a.row(i), a.row(i));
    bool has_turned = false;
    for (size_t i = 0; i < a.rows; ++i) {
      for (size_t j = i + 1; j < a.rows; ++j) {
        const double across = dot(a.row(i), a.row(j));
        if (std::abs(across) <= tolerance * std::min(squares[i], squares[j]) ||
            std::abs(across) <= tolerance * absolute_dot(a.row(i), a.row(j)))
          continue;
        const double gap = (squares[i] - squares[j]) / (2 * across);
        const double tangent = 1 / (gap + std::copysign(std::hypot(1, gap), gap));
        const double cosine = 1 / std::hypot(1, tangent);
        rotate(a.row(i), a.row(j), cosine, cosine * tangent);
        squares[i] += tangent * across;
        squares[j] = std::max(0.0, squares[j] - tangent * across);
        has_turned = true;
      }
    }
    if (!has_turned) return;
  }
  throw SolverError("the data's principal axes did not converge; standardize the features");
}

// Of x with unit columns, what is smaller than this is rounding.
double rank_tolerance(const Matrix& x) {
  constexpr double least = 1e-13;
  return std::max(least, 4 * std::numeric_limits<double>::epsilon() * std::sqrt(x.rows));
}

// The rows of R in x = QR, with the columns in their own order. The longest column is taken first, which grades the
// rows as Jacobi's rotations need (Drmac and Veselic). A column depends on those taken once no more is left of it than
// the rounding of its own length, or of theirs as far as it was made of them.
Matrix graded_triangle(const Matrix& x) {
  Eigen::MatrixXd a = to_eigen(x);
  Eigen::VectorXd rounding = rank_tolerance(x) * a.colwise().norm();
  if (a.rows() > a.cols()) {
    const Eigen::HouseholderQR<Eigen::MatrixXd> qr(a);
    a = qr.matrixQR().topRows(a.cols()).triangularView<Eigen::Upper>();
  }
  Eigen::Index rank = 0;
  for (; rank < a.rows(); ++rank) {
    auto rest = a.bottomRows(a.rows() - rank);
    Eigen::VectorXd left = rest.colwise().norm();
    for (Eigen::Index j = 0; j < a.cols(); ++j) {
      if (left(j) > rounding(j)) continue;
      left(j) = 0;
      rest.col(j).setZero();
    }
    Eigen::Index pivot = 0;
    if (left.maxCoeff(&pivot) == 0) break;
    Eigen::VectorXd mirror = rest.col(pivot);
    mirror(0) += std::copysign(left(pivot), mirror(0));
    mirror.normalize();
    const double pivot_rounding = rounding(pivot);
    for (Eigen::Index j = 0; j < a.cols(); ++j) {
      if (left(j) == 0) continue;
      rest.col(j) -= 2 * mirror.dot(rest.col(j)) * mirror;
      rounding(j) = std::max(rounding(j), std::abs(rest(0, j)) / left(pivot) * pivot_rounding);
    }
  }
  return from_eigen(a.topRows(rank));
}

Eigensystem axes_by_rotations(const Matrix& x) {
  Matrix rows = graded_triangle(x);
  orthogonalise_rows(rows);

  std::vector<std::pair<double, size_t>> ranked(rows.rows);
  for (size_t k = 0; k < rows.rows; ++k) ranked[k] = {dot(rows.row(k), rows.row(k)), k};
  std::ranges::sort(ranked, std::greater());
  Eigensystem axes{{}, Matrix(x.columns, rows.rows)};
  for (const auto& [value, k] : ranked) {
    for (size_t i = 0; i < x.columns; ++i) axes.vectors(i, axes.values.size()) = rows(k, i) / std::sqrt(value);
    axes.values.push_back(value);
  }
  return axes;
}

Matrix columns_of(const Matrix& a, size_t first, size_t count) {
  return from_eigen(to_eigen(a).middleCols(first, count));
}

// The smaller Gram matrix is far cheaper. It serves if it holds eight digits of each eigenvalue that it keeps, and the
// data have nothing along the rest.
std::optional<Eigensystem> axes_by_gram(const Matrix& x) {
  constexpr double resolved = 1e-8;
  const bool is_wide = x.columns > x.rows;
  const Matrix squares = is_wide ? gram(transpose(x)) : gram(x);
  Eigensystem axes = symmetric_eigensystem(squares);
  const size_t rank = std::ranges::count_if(axes.values, [&](double v) { return v > resolved * axes.values[0]; });
  const Matrix rest = columns_of(axes.vectors, rank, squares.rows - rank);
  const Matrix left = is_wide ? multiply(transpose(rest), x) : multiply(x, rest);
  Vector lengths(x.columns);
  for (size_t k = 0; k < x.values.size(); ++k) lengths[k % x.columns] += square(x.values[k]);
  std::erase(lengths, 0);
  if (rank == 0 || norm(left.values) > rank_tolerance(x) * std::sqrt(std::ranges::min(lengths) * x.columns))
    return std::nullopt;
  axes.values.resize(rank);
  axes.vectors = columns_of(axes.vectors, 0, rank);
  if (!is_wide) return axes;
  axes.vectors = multiply(transpose(x), axes.vectors);
  for (size_t k = 0; k < axes.vectors.values.size(); ++k) axes.vectors.values[k] /= std::sqrt(axes.values[k % rank]);
  return axes;
}

}  // namespace

Eigensystem symmetric_eigensystem(const Matrix& a) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(to_eigen(a));
  if (solver.info() != Eigen::Success)
    throw SolverError("a symmetric eigenproblem did not converge; rescale the inputs");
  Eigensystem result{Vector(a.rows), Matrix(a.rows, a.rows)};
  for (size_t k = 0; k < a.rows; ++k) {
    result.values[k] = solver.eigenvalues()(a.rows - 1 - k);
    for (size_t i = 0; i < a.rows; ++i) result.vectors(i, k) = solver.eigenvectors()(i, a.rows - 1 - k);
  }
  return result;
}

Eigensystem principal_axes(const Matrix& x) {
  std::optional<Eigensystem> axes = x.columns > 200 ? axes_by_gram(x) : std::nullopt;
  return axes ? std::move(*axes) : axes_by_rotations(x);
}

std::vector<std::complex<double>> eigenvalues(const Matrix& a) {
  const Eigen::EigenSolver<Eigen::MatrixXd> solver(to_eigen(a), false);
  if (solver.info() != Eigen::Success) throw SolverError("an eigenproblem did not converge; rescale the inputs");
  return {solver.eigenvalues().begin(), solver.eigenvalues().end()};
}

std::vector<ComplexEigenpair> eigenpairs(const Matrix& a) {
  const Eigen::EigenSolver<Eigen::MatrixXd> solver(to_eigen(a));
  if (solver.info() != Eigen::Success) throw SolverError("an eigenproblem did not converge; rescale the inputs");
  const Eigen::MatrixXcd vectors = solver.eigenvectors();
  std::vector<ComplexEigenpair> pairs(a.rows);
  for (size_t k = 0; k < a.rows; ++k)
    pairs[k] = {solver.eigenvalues()(k), {vectors.col(k).begin(), vectors.col(k).end()}};
  return pairs;
}

Exponentials exponentials(const Matrix& a, View left, View right) {
  const std::vector<ComplexEigenpair> pairs = eigenpairs(a);
  const auto size = static_cast<Eigen::Index>(a.rows);
  Eigen::MatrixXcd vectors(size, size);
  for (Eigen::Index k = 0; k < size; ++k) std::ranges::copy(pairs[k].vector, vectors.col(k).begin());
  const Eigen::VectorXcd parts = vectors.partialPivLu().solve(Eigen::VectorXd::Map(right.data(), size).cast<Complex>());
  Exponentials sum;
  for (Eigen::Index k = 0; k < size; ++k) {
    sum.rates.emplace_back(-std::abs(pairs[k].value.real()), pairs[k].value.imag());
    sum.weights.push_back(parts[k] * Eigen::VectorXd::Map(left.data(), size).dot(vectors.col(k)));
  }
  return sum;
}

Eigenpair rightmost_eigenpair(const Matrix& a) {
  const Eigen::EigenSolver<Eigen::MatrixXd> solver(to_eigen(a));
  if (solver.info() != Eigen::Success) throw SolverError("an eigenproblem did not converge; rescale the inputs");
  Eigen::Index k = 0;
  const double value = solver.eigenvalues().real().maxCoeff(&k);
  const Eigen::VectorXd vector = solver.pseudoEigenvectors().col(k).normalized();
  return {value, {vector.begin(), vector.end()}};
}

std::optional<Matrix> solve(const Matrix& a, const Matrix& b) {
  Matrix x = from_eigen(Eigen::PartialPivLU<Eigen::MatrixXd>(to_eigen(a)).solve(to_eigen(b)));
  if (!all_finite(x.values)) return std::nullopt;
  return x;
}

}  // namespace sgdcast
