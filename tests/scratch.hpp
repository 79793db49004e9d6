#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "base/files/file.hpp"

namespace troupe::test {

/// A folder that lasts as long as one test.
class scratch {
 public:
  scratch() {
    std::string pattern = std::filesystem::temp_directory_path() / "troupe-test-XXXXXX";
    folder_ = mkdtemp(pattern.data());
  }
  scratch(const scratch&) = delete;
  scratch& operator=(const scratch&) = delete;
  ~scratch() { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const std::string& name = "") const { return folder_ / name; }

  std::string write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((folder_ / name).parent_path());
    std::ofstream{folder_ / name, std::ios::binary} << text;
    return path(name);
  }

  [[nodiscard]] std::string read(const std::string& name) const {
    return base::try_read_text(path(name)).value_or("<missing>");
  }

  [[nodiscard]] long entries() const {
    return std::distance(std::filesystem::directory_iterator{folder_}, {});
  }

 private:
  std::filesystem::path folder_;
};

}  // namespace troupe::test
