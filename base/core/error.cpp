#include <cerrno>
#include <new>
#include <system_error>

#include <fmt/format.h>

#include <troupe/error.hpp>

#include "base/core/resources.hpp"

namespace troupe {

std::string place::describe(std::string_view cause) const {
  if (file.empty())
    return std::string{cause};
  if (line == 0)
    return fmt::format("{}: {}", file, cause);
  if (column == 0)
    return fmt::format("{}:{}: {}", file, line, cause);
  return fmt::format("{}:{}:{}: {}", file, line, column, cause);
}

failure failure::current() {
  try {
    throw;
  } catch (const input_error& e) {
    return {exit_status::bad_input, e.what()};
  } catch (const stopped& e) {
    return {exit_status::stopped, e.what()};
  } catch (const std::bad_alloc&) {
    return {exit_status::failed, "out of memory"};
  } catch (const std::system_error& e) {
    // This is how std::thread and std::async fail, with a text that names no cause.
    const bool thread =
        e.code() == std::errc::resource_unavailable_try_again && e.what() == e.code().message();
    return {exit_status::failed, thread ? std::string{base::no_thread} : e.what()};
  } catch (const std::exception& e) {
    return {exit_status::failed, e.what()};
  } catch (...) {
    return {exit_status::failed, "an exception that is no std::exception"};
  }
}

bool base::is_shortage(int code) {
  return code == EAGAIN || code == ENOMEM || code == EMFILE || code == ENFILE;
}

bool base::machine_is_at_fault() {
  try {
    throw;
  } catch (const machine_error&) {
    return true;
  } catch (const std::bad_alloc&) {
    return true;
  } catch (const std::system_error& e) {
    const std::error_condition cause = e.code().default_error_condition();
    return cause.category() == std::generic_category() && is_shortage(cause.value());
  } catch (...) {
    return false;
  }
}

void failure::raise() const {
  if (status == exit_status::bad_input)
    throw input_error{message};
  if (status == exit_status::stopped)
    throw stopped{message};
  throw error{message};
}

}  // namespace troupe
