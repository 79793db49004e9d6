#include <troupe/error.hpp>
#include <troupe/task_group.hpp>

#include "base/pool/scheduler.hpp"

namespace troupe {

void task_group::help_until_done() {
  tasks_.wait(this, detail::helps::groups, [this] {
    // With the whole count in one place, the thread that ends the last task knows that it did.
    if (makers_count_ != 0)
      others_count_ += std::exchange(makers_count_, 0);
    return others_count_ == 0;
  });
}

void task_group::wait_from_outside() {
  if (maker_ != nullptr)
    throw error{"a task group that was made in a task must be waited for on the same thread"};
  help_until_done();
}

void detail::worker::pay_credit() {
  // The group may be destroyed as soon as its count falls.
  const std::int64_t ended = std::exchange(credit, 0);
  if (credit_group->others_count_.fetch_sub(ended) == ended)
    owner->wake(credit_group);
}

void task_group::keep_exception() {
  if ((stopped_.fetch_or(by_exception) & by_exception) == 0)
    exception_ = std::current_exception();
}

void task_group::report() {
  const std::exception_ptr thrown = std::exchange(exception_, nullptr);
  stopped_ = 0;
  if (thrown)
    std::rethrow_exception(thrown);
}

}  // namespace troupe
