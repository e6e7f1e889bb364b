// Diffusions that are typed as formulas.
#include "diffusion/diffusion.hpp"

#include "support.hpp"

namespace sgdcast::testing {
namespace {

FormulaDiffusion typed(const char* drift, const char* diffusion) {
  const Scope scope = scope_of({"x", "t"});
  return {{"x"}, {parse_formula(drift, scope)}, {parse_formula(diffusion, scope)}};
}

TEST_CASE("a typed diffusion bounds what sampling misses") {
  const FormulaDiffusion model = typed("1e3*exp(-((x - 0.3137)/1e-7)^2)", "1 + (abs(t - 77.7) < 1e-6)");
  const Enclosure sure = model.enclose({{0, 1}}, 0, 100);
  CHECK_FALSE(sure.is_sampled);
  CHECK(Vector{sure.drift[0].high, sure.drift[0].change, sure.diffusion[0].change} == Vector{1e3, 0, 1});
  CHECK(model.enclose({{0, 1}}, 78, 1e12).diffusion[0].change == 0);
  CHECK(model.DriftDiffusion::enclose({{0, 1}}, 0, 100).drift[0].high < 1);
}

TEST_CASE("its linearisation has the drift's slope, and twice the diffusion") {
  const Linearisation local = typed("t*x^3", "x^2").linearise(2, Vector{3});
  CHECK(Vector{local.drift[0], local.jacobian(0, 0), local.noise(0, 0)} == Vector{54, 54, 18});
}

}  // namespace
}  // namespace sgdcast::testing
