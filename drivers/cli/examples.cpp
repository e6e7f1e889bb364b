#include <fmt/format.h>

#include <fstream>

#include "cli/commands.hpp"
#include "core/names.hpp"
#include "problem/node.hpp"

namespace sgdcast::cli {
namespace {

// Beside the program. Empty if its place is not known.
std::filesystem::path installed_data() {
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  return error ? "" : program.parent_path().parent_path() / "share/sgdcast/data/";
}

// A printed example should run from any folder, so it names the installed data.
std::string with_installed_data(std::string text) {
  const std::filesystem::path data = installed_data();
  const std::string relative = "\"data/";
  const std::string folder = write_toml_value(Node::of(data.string()));
  for (size_t at = 0; !data.empty() && (at = text.find(relative, at)) != std::string::npos; at += folder.size()) {
    text.replace(at, relative.size(), folder, 0, folder.size() - 1);
  }
  return text;
}

}  // namespace

int examples_command(const Arguments& arguments) {
  const std::vector<std::pair<std::string, std::string>> examples{
#include "examples.inc"
  };
  std::vector<std::string> names;
  for (const auto& [name, text] : examples) {
    if (arguments.input.empty()) fmt::print("{:<24}{}\n", name, text.substr(2, text.find('\n') - 2));
    if (arguments.input == name || arguments.input == name + ".toml") {
      fmt::print("{}", with_installed_data(text));
      return done;
    }
    names.push_back(name);
  }
  if (arguments.input.empty()) return done;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(installed_data(), error)) {
    if (names.emplace_back(file.path().filename().string()) != arguments.input) continue;
    std::ifstream stream(file.path(), std::ios::binary);
    fmt::print("{}", std::string(std::istreambuf_iterator<char>(stream), {}));
    return done;
  }
  throw InputError(fmt::format("there is no example {}.{} `sgdcast examples` lists them.", printable(arguments.input),
                               suggestion(arguments.input, names)));
}

}  // namespace sgdcast::cli
