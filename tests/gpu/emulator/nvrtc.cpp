// Stands in for NVRTC. The host's compiler turns the source into a shared object, and the "cubin"
// is that object's size followed by its bytes. Such a kernel may wait for other threads only
// in a shuffle.

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <string>

#include <nvrtc.h>

struct emulated_program {
  std::string source;
  std::string log;
  std::string cubin;
};

namespace {

// It includes nothing, since <cmath> alone would take most of the time.
constexpr const char* before_source = R"(
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
struct dim3 { unsigned x, y, z; };
static dim3 gridDim, blockDim, blockIdx, threadIdx;
static double (*__shfl_sync)(unsigned, double, int);
extern "C" {
using unary = double(double) noexcept;
using binary = double(double, double) noexcept;
unary fabs, floor, ceil, round, sqrt, exp, log, log2, log10, sin, cos, tan, asin, acos, atan, sinh,
    cosh, tanh;
binary pow, atan2, fmod;
}
static double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
)";

// `NAME_bind` copies the arguments at the launch, by the types that the kernel really has.
constexpr const char* after_source = R"(
template <class Done>
static auto with_copies(void (*)(), void**, Done done) { return done; }
template <class First, class... Rest, class Done>
static auto with_copies(void (*)(First, Rest...), void** given, Done done) {
  const First copy = *static_cast<First*>(*given);
  return with_copies(static_cast<void (*)(Rest...)>(nullptr), given + 1,
                     [done, copy](Rest... rest) { done(copy, rest...); });
}
extern "C" void troupe_evaluate_bind(void** given, void* room, void (**run)(void*)) {
  const auto call = with_copies(troupe_evaluate, given, troupe_evaluate);
  static_assert(sizeof call <= 256);
  __builtin_memcpy(room, &call, sizeof call);
  *run = [](void* stored) { (*static_cast<decltype(&call)>(stored))(); };
}
extern "C" void become_thread(unsigned blocks, unsigned threads, unsigned block, unsigned thread,
                              double (*shuffle)(unsigned, double, int)) {
  __shfl_sync = shuffle;
  gridDim.x = blocks, blockDim.x = threads, blockIdx.x = block, threadIdx.x = thread;
}
)";

std::string contents(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream{path, std::ios::binary}.rdbuf();
  return bytes.str();
}

void compile(emulated_program& program) {
  std::string folder = std::filesystem::temp_directory_path() / "troupe-nvrtc-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    program.log = "cannot create " + folder;
    return;
  }
  std::ofstream{folder + "/kernel.cpp"} << before_source << program.source << after_source;
  const std::string command = "cd '" + folder +
                              "' && '" TROUPE_HOST_COMPILER
                              "' -std=c++20 -ffp-contract=off -shared -fPIC -nostdlib -pipe "
                              "kernel.cpp -o kernel.so -lm >log 2>&1";
  if (std::system(command.c_str()) == 0) {
    const std::string object = contents(folder + "/kernel.so");
    const std::uint64_t size = object.size();
    program.cubin = std::string{reinterpret_cast<const char*>(&size), sizeof size} + object;
  }
  program.log = contents(folder + "/log");
  std::filesystem::remove_all(folder);
}

}  // namespace

const char* nvrtcGetErrorString(nvrtcResult status) {
  return status == NVRTC_SUCCESS ? "NVRTC_SUCCESS" : "NVRTC_ERROR_COMPILATION";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*, int,
                               const char* const*, const char* const*) {
  *program = new emulated_program{source};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int, const char* const*) {
  // Tests start many searches on one problem.
  static std::mutex lock;
  static std::map<std::string, emulated_program> compiled;
  const std::scoped_lock guard{lock};
  const auto [entry, is_new] = compiled.try_emplace(program->source, *program);
  if (is_new)
    compile(entry->second);
  *program = entry->second;
  return program->cubin.empty() ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* size) {
  *size = program->log.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  std::memcpy(log, program->log.c_str(), program->log.size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* size) {
  *size = program->cubin.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  program->cubin.copy(cubin, program->cubin.size());
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = 0;  // So it is never asked for PTX.
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* /*architectures*/) {
  return NVRTC_SUCCESS;
}
