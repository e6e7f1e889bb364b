// Parsing these would take over a quarter of the build's time, and of the linter's.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstring>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <numbers>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

// Without optimisation fmt turns GCC's on for itself. Once precompiled, that lasts, and breaks the intrinsics of Eigen.
#if defined(__OPTIMIZE__) || defined(__clang__)
#include <fmt/format.h>
#endif
