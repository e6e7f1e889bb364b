#pragma once

#include <cvodes/cvodes.h>
#include <nvector/nvector_serial.h>

#include <exception>
#include <memory>
#include <string>
#include <type_traits>

#include "core/numbers.hpp"

// Owners for SUNDIALS' handles, for versions 6 and 7. Only sources in this folder include it.
namespace sgdcast::sundials {

struct Free {
  void operator()(SUNContext context) const { SUNContext_Free(&context); }
  void operator()(N_Vector vector) const { N_VDestroy(vector); }
  void operator()(SUNMatrix matrix) const { SUNMatDestroy(matrix); }
  void operator()(SUNLinearSolver solver) const { SUNLinSolFree(solver); }
  void operator()(void* memory) const { CVodeFree(&memory); }
};

template <class Handle>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Free>;

template <class Handle>
Owner<Handle> own(Handle handle) {
  if (handle == nullptr) throw SolverError("CVODES could not allocate its memory; use a smaller problem");
  return Owner<Handle>(handle);
}

inline void check(int flag, const char* call) {
  if (flag < 0) throw SolverError(std::string(call) + " failed with CVODES code " + std::to_string(flag));
}

inline Span values(N_Vector vector) { return {N_VGetArrayPointer(vector), static_cast<size_t>(N_VGetLength(vector))}; }

/// Gives a serial vector, and all its copies, vectorised arithmetic. That of packaged builds goes term by term, and
/// would take two thirds of the time of GMRES.
void use_own_kernels(N_Vector vector);

inline Owner<SUNContext> make_context() {
  SUNContext context = nullptr;
#if SUNDIALS_VERSION_MAJOR >= 7
  check(SUNContext_Create(SUN_COMM_NULL, &context), "SUNContext_Create");
  check(SUNContext_ClearErrHandlers(context), "SUNContext_ClearErrHandlers");
  SUNLogger logger = nullptr;
  check(SUNContext_GetLogger(context, &logger), "SUNContext_GetLogger");
  // From 7.0 to 7.6, an empty name leaves warnings on standard output.
  check(SUNLogger_SetWarningFilename(logger, "/dev/null"), "SUNLogger_SetWarningFilename");
#else
  check(SUNContext_Create(nullptr, &context), "SUNContext_Create");
#endif
  return own(context);
}

/// Libraries never print; failures arrive as return codes.
inline void silence([[maybe_unused]] void* memory) {
#if SUNDIALS_VERSION_MAJOR < 7
  check(CVodeSetErrFile(memory, nullptr), "CVodeSetErrFile");
#endif
}

/// Runs a callback so that nothing unwinds through C; the caller rethrows `error` afterwards.
template <class Action>
int guard(std::exception_ptr& error, Action action) noexcept {
  try {
    return action();
  } catch (...) {
    error = std::current_exception();
    return -1;
  }
}

}  // namespace sgdcast::sundials
