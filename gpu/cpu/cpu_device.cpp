#include "gpu/cpu/sort/row_sort.hpp"
#include "gpu/cpu_backend.hpp"

namespace troupe::gpu::cpu {
namespace {

class pool_device final : public cpu_device {
 public:
  explicit pool_device(pool& threads) : shared_{threads} {}

  void sort(const sort_request& request) override {
    shared_.choose_kernels();
    // A row that keeps every thread busy is sorted alone, so that there is scratch for one only.
    const bool alone = request.length / shared_.threads() > 4 * short_limit;
    const std::size_t parts =
        alone ? 1 : std::min(request.rows, shared_.parts_for(request.rows * request.length));
    shared_.split(request.rows, parts, [&](std::size_t, std::size_t begin, std::size_t end) {
      shared_.borrow([&](workspace& space) {
        with_bits_of(request.key_type, [&]<class Bits>(Bits) {
          for (std::size_t row = begin; row < end; ++row)
            row_sort<Bits>{shared_, request, row}(space);
        });
      });
    });
  }

 private:
  context shared_;
};

}  // namespace
}  // namespace troupe::gpu::cpu

troupe::gpu::cpu_device* troupe_new_cpu_device(troupe::pool& threads) {
  return new troupe::gpu::cpu::pool_device{threads};
}
