// Uses the public API as a program would, so that a test can compare it with the command line.
//   model_driver learn FLAGS MODEL < LINES
//   model_driver predict|continue MODEL < LINES

#include <iomanip>
#include <iostream>
#include <string>
#include <vector>

#include <troupe/model.hpp>

int main(int argc, char** argv) try {
  const std::vector<std::string> words{argv + 1, argv + argc};
  const std::string& mode = words.at(0);
  auto model =
      mode == "learn" ? troupe::model::from_flags(words.at(1)) : troupe::model::load(words.at(1));
  std::cout << std::setprecision(9);
  for (std::string line; std::getline(std::cin, line);)
    std::cout << (mode == "predict" ? model.predict(line) : model.learn(line)).value << '\n';
  if (mode != "predict")
    model.save(words.back());
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 2;
}
