#pragma once

#include "problem/setup.hpp"

namespace sgdcast {

/// Reads a whole problem, and chooses its methods. Throws InputError with the file, line and key.
Setup read_setup(const ProblemSource& source);

/// The same for a model that is already there. `loaded` holds its views, its name, and the resolved [model] if it has
/// one; the source has no [model].
Setup read_setup(const ProblemSource& source, Setup loaded);

}  // namespace sgdcast
