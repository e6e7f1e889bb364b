// Any bytes are a problem or an InputError, and a resolved problem is valid again.
#include "problem/node.hpp"
#include "sgdcast/sgdcast.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace sgdcast;
  std::string resolved;
  try {
    Problem problem = Problem::from_text({data, size});
    // The fuzzer must not open whatever path it invents.
    for (const char* key : {"model.data", "model.test_data"}) {
      const Node* node = problem.source().root.find(key);
      if (node != nullptr && node->kind == Node::Kind::text) problem.set(key, "[[1, 2, 0], [0, 1, 1], [3, -1, 1]]");
    }
    resolved = problem.resolved();
  } catch (const InputError&) {
    return 0;
  }
  Problem::from_text(resolved).resolved();
  return 0;
}
