#include "base/cpu.h"

#include <doctest.h>

#include <cstdlib>
#include <string>

namespace tfrio::cpu {
namespace {

struct Named {
  std::string_view name;
};

std::string chosen_under(const char* request) {
  setenv("TFRIO_KERNELS", request, 1);
  const Named chosen = choose<Named>({{"portable"}, {"avx2"}, {"avx512"}});
  unsetenv("TFRIO_KERNELS");
  return std::string(chosen.name);
}

TEST_CASE("TFRIO_KERNELS names the kernels to use") {
  CHECK_EQ(chosen_under("portable"), "portable");
  CHECK_EQ(chosen_under("pclmul,avx2"), "avx2");
  CHECK_EQ(chosen_under("avx2,portable"), "avx2");
}

TEST_CASE("the fastest kernel runs unless another that the CPU has is named") {
  CHECK_EQ(chosen_under(""), "avx512");
  CHECK_EQ(chosen_under("neon"), "avx512");
  CHECK_EQ(chosen_under("avx22"), "avx512");
}

}  // namespace
}  // namespace tfrio::cpu
