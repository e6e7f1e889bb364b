#include "support.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <iterator>

namespace sgdcast::testing {
namespace fs = std::filesystem;

double relative_error(View got, View expected) {
  if (got.size() != expected.size()) return inf;
  double error = 0;
  for (size_t i = 0; i < got.size(); ++i) error = std::max(error, or_inf(std::abs(got[i] - expected[i])));
  return error == 0 ? 0 : or_inf(error / max_abs(expected));
}

double standard_errors(const Group& simulated, const Group& predicted, const std::string& variable) {
  const Vector& got = simulated.at(variable).values;
  const Vector& error = simulated.at(variable + "_stderr").values;
  const Vector& expected = predicted.at(variable).values;
  if (got.size() != expected.size()) return inf;
  // A quantity that is the same in every run has no standard error, but still has rounding.
  const double rounding = 1e-11 * max_abs(expected) + 1e-300;
  double worst = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    worst = std::max(worst, or_inf(std::abs(got[i] - expected[i]) / (error[i] + rounding)));
  }
  return worst;
}

Result answer(std::string_view toml) {
  return run(Problem::from_text(toml, source_folder() / "examples"), {.threads = 1});
}

Result diffusing(const std::string& drift, const std::string& diffusion, const std::string& question,
                 const std::string& more) {
  return answer("model = { kind = 'diffusion', state = ['x'], drift = ['" + drift + "'], diffusion = [['" + diffusion +
                "']] }\nquestion = { methods = ['fokker_planck'], " + question + " }\n" + more);
}

const Vector& values(const Result& result, std::string_view method, std::string_view variable) {
  return result.at(method).at(variable).values;
}

double scalar(const Result& result, std::string_view method, std::string_view variable) {
  REQUIRE(result.at(method).at(variable).dimensions.empty());
  return values(result, method, variable).at(0);
}

std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

std::string refusal(std::string_view toml) {
  return refusal([&] { answer(toml); });
}

fs::path source_folder() { return SGDCAST_SOURCE_DIR; }

std::string contents(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

Scratch::Scratch() {
  std::string name = fs::temp_directory_path() / "sgdcast-test-XXXXXX";
  REQUIRE((mkdtemp(name.data()) != nullptr));
  path_ = fs::canonical(name);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Scratch::write(const std::string& name, std::string_view bytes) const {
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

std::string Scratch::listing() const {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  std::string joined;
  for (const std::string& name : names) joined += (joined.empty() ? "" : " ") + name;
  return joined;
}

Outcome Scratch::shell(const std::string& command) const {
  const Scratch logs;
  const fs::path script = logs.write("script", command);
  const int status =
      std::system(fmt::format("cd '{0}' && PATH='{1}':\"$PATH\" bash '{2}' </dev/null >'{2}.out' 2>'{2}.error'",
                              path_.string(), fs::path(SGDCAST_PROGRAM).parent_path().string(), script.string())
                      .c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), contents(logs.path() / "script.out"),
          contents(logs.path() / "script.error")};
}

}  // namespace sgdcast::testing
