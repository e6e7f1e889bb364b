#include "linear/fourier.hpp"

#include <unsupported/Eigen/FFT>

namespace sgdcast {

std::vector<std::complex<double>> real_transform(View x, size_t size) {
  Vector padded(x.begin(), x.end());
  padded.resize(size);
  std::vector<std::complex<double>> transform(size / 2 + 1);
  Eigen::FFT<double> fft;
  fft.SetFlag(Eigen::FFT<double>::HalfSpectrum);
  fft.fwd(transform.data(), padded.data(), static_cast<Eigen::Index>(size));
  return transform;
}

Vector even_sequence(View transform) {
  Vector whole(transform.begin(), transform.end());
  whole.insert(whole.end(), transform.rbegin() + 1, transform.rend() - 1);
  Vector sequence;
  for (const std::complex<double> value : real_transform(whole, whole.size()))
    sequence.push_back(value.real() / whole.size());
  return sequence;
}

}  // namespace sgdcast
