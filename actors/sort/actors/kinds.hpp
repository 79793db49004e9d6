#pragma once

#include <troupe/kind.hpp>

namespace troupe::sort {

kind worker_kind(std::string name, std::string help, std::vector<parameter> parameters,
                 port output);
kind auc_kind();

}  // namespace troupe::sort
