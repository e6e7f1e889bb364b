#pragma once

#include "linear/curves.hpp"

namespace sgdcast {

/// A problem with far fewer modes and, to rounding, the same mean square and loss up to update `end`; nothing if there
/// is none. Its means have no meaning.
///
/// A mode that relaxes little by then depends on its eigenvalue as a polynomial of low degree does, so all such modes
/// can be shared out among a few interpolation nodes. At a stable rate, that leaves at most a few modes for each
/// update.
std::optional<LinearProblem> lump_slow_modes(const LinearProblem& problem, double end, const Observer& observer);

}  // namespace sgdcast
