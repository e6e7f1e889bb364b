#include "core/model.hpp"

namespace sgdcast {

std::vector<std::string> Model::state_names() const {
  std::vector<std::string> names;
  for (size_t i = 1; i <= dimension(); ++i) names.push_back("w" + std::to_string(i));
  return names;
}

double LearningModel::loss_and_gradient(View /*weights*/, Span /*gradient*/) const {
  throw InputError("rule.kind", "conjugate gradient needs a least_squares model or a whole network");
}

}  // namespace sgdcast
