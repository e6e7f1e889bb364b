#include "core/parallel.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

int cores_under(const std::string& groups, const std::vector<std::pair<std::string, std::string>>& files) {
  const Scratch root;
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    root.write(name, text + "\n");
  };
  write("proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write("sys/fs/cgroup/" + name, text);
  return quota_cores(root.path());
}

TEST_CASE("the CPU quota is the least of a control group and those above it, rounded up") {
  CHECK(cores_under("0::/", {{"cpu.max", "200000 100000"}}) == 2);
  CHECK(cores_under("0::/a/b/c", {{"a/cpu.max", "250000 100000"},
                                  {"a/b/cpu.max", "800000 100000"},
                                  {"a/b/c/cpu.max", "max 100000"},
                                  {"other/cpu.max", "1000 100000"}}) == 3);
  CHECK(cores_under("5:cpuset:/x\n4:cpu,cpuacct:/docker/1f",
                    {{"cpu,cpuacct/cpu.cfs_quota_us", "50000"}, {"cpu,cpuacct/cpu.cfs_period_us", "100000"}}) == 1);
  CHECK(cores_under("4:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}) > 1'000'000);
  CHECK(cores_under("", {}) > 1'000'000);
}

}  // namespace
}  // namespace sgdcast::testing
