#include "tests/fuzz/targets.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include <sys/mman.h>

#include <troupe/error.hpp>

#include "base/files/file.hpp"
#include "gpu/backends.hpp"

namespace troupe::fuzz {

std::vector<target> all_targets() {
  std::vector<target> all = text_targets();
  std::ranges::move(binary_targets(), std::back_inserter(all));
  return all;
}

verdicts attempt(const target& chosen, const std::string& input) {
  verdicts found;
  const auto run = [&](const std::string& bytes) {
    try {
      chosen.run(bytes);
      ++found.accepted;
    } catch (const error& refusal) {
      expect(*refusal.what() != '\0', "a refusal has a message");
      ++found.refused;
    }
  };
  run(input);
  std::string repaired = input;
  if (chosen.repair != nullptr)
    chosen.repair(repaired);
  if (repaired != input)
    run(repaired);
  return found;
}

void expect(bool holds, std::string_view invariant) {
  if (!holds)
    throw std::logic_error{"it does not hold that " + std::string{invariant}};
}

std::string as_file(const std::string& bytes) {
  static base::descriptor file;
  file = base::descriptor{memfd_create("input", MFD_CLOEXEC)};
  expect(static_cast<bool>(file), "a file can be made in memory");
  base::write_fully(file.get(), std::as_bytes(std::span{bytes}), "input");
  return "/proc/self/fd/" + std::to_string(file.get());
}

}  // namespace troupe::fuzz

#ifdef TROUPE_LIBFUZZER

namespace {

troupe::fuzz::target chosen;

}  // namespace

/// The kernels are linked in, so that the sorting kernels beside them need not be built.
const troupe::gpu::expression::vector_kernels& troupe::gpu::open_expression_kernels() {
  return *troupe_expression_kernels();
}

/// Chooses the target that TROUPE_FUZZ_TARGET names, and puts its seeds in the working folder.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* const name = std::getenv("TROUPE_FUZZ_TARGET");
  const auto all = troupe::fuzz::all_targets();
  const auto found =
      std::ranges::find(all, name != nullptr ? name : "", &troupe::fuzz::target::name);
  if (found == all.end()) {
    std::cerr << "The targets are:";
    for (const auto& each : all)
      std::cerr << ' ' << each.name;
    std::cerr << '\n';
    std::exit(2);
  }
  chosen = *found;
  int number = 0;
  for (const std::string& seed : chosen.seeds())
    std::ofstream{"seed-" + std::to_string(++number), std::ios::binary} << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  troupe::fuzz::attempt(chosen, {data, data + size});
  return 0;
}

#endif
