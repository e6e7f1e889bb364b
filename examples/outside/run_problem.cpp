// Solves a problem file, as `sgdcast run` does.

#include <iostream>
#include <sgdcast/sgdcast.hpp>

int main(int count, char** words) {
  if (count != 2) {
    std::cerr << "usage: run_problem PROBLEM.toml\n";
    return 2;
  }
  try {
    const sgdcast::Result result = sgdcast::run(sgdcast::Problem::from_file(words[1]));
    for (const sgdcast::Warning& warning : result.warnings) std::cerr << "warning: " << warning.text << '\n';
    std::cout << sgdcast::summary_text(result);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
