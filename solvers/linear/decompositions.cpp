#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "linear/matrix.hpp"

namespace sgdcast {
namespace {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::MatrixXd to_eigen(const Matrix& a) { return Eigen::Map<const RowMajor>(a.values.data(), a.rows, a.columns); }

Matrix from_eigen(const Eigen::MatrixXd& a) {
  Matrix b(a.rows(), a.cols());
  Eigen::Map<RowMajor>(b.values.data(), a.rows(), a.cols()) = a;
  return b;
}

Eigensystem leading_part(const Eigensystem& all, double ratio) {
  const size_t rank = std::ranges::count_if(all.values, [&](double value) { return value > ratio * all.values[0]; });
  Eigensystem kept{all.values, Matrix(all.vectors.rows, rank)};
  kept.values.resize(rank);
  for (size_t i = 0; i < all.vectors.rows; ++i)
    std::ranges::copy(all.vectors.row(i).first(rank), kept.vectors.row(i).begin());
  return kept;
}

Eigensystem axes_by_singular_values(const Matrix& x) {
  const Eigen::HouseholderQR<Eigen::MatrixXd> qr(to_eigen(x));
  Eigen::MatrixXd triangle = Eigen::MatrixXd::Zero(x.columns, x.columns);
  for (size_t i = 0; i < std::min(x.rows, x.columns); ++i) {
    for (size_t j = i; j < x.columns; ++j) triangle(i, j) = qr.matrixQR()(i, j);
  }
  const Eigen::JacobiSVD<Eigen::MatrixXd, Eigen::NoQRPreconditioner> svd(triangle, Eigen::ComputeFullV);
  Eigensystem all{Vector(x.columns), from_eigen(svd.matrixV())};
  for (size_t i = 0; i < x.columns; ++i) all.values[i] = square(svd.singularValues()(i));
  return leading_part(all, 1e-26);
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
  if (x.columns <= 200) return axes_by_singular_values(x);
  if (x.columns <= x.rows) return leading_part(symmetric_eigensystem(gram(x)), 1e-13);
  const Matrix tall = transpose(x);
  Eigensystem axes = leading_part(symmetric_eigensystem(gram(tall)), 1e-13);
  axes.vectors = multiply(tall, axes.vectors);
  for (size_t i = 0; i < x.columns; ++i) {
    for (size_t k = 0; k < axes.values.size(); ++k) axes.vectors(i, k) /= std::sqrt(axes.values[k]);
  }
  return axes;
}

std::vector<std::complex<double>> eigenvalues(const Matrix& a) {
  const Eigen::EigenSolver<Eigen::MatrixXd> solver(to_eigen(a), false);
  if (solver.info() != Eigen::Success) throw SolverError("an eigenproblem did not converge; rescale the inputs");
  return {solver.eigenvalues().begin(), solver.eigenvalues().end()};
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
