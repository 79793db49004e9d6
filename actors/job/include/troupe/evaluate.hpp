#pragma once

#include <memory>
#include <vector>

#include <troupe/candidate.hpp>
#include <troupe/message.hpp>

// The protocol "evaluate". A client sends a `candidate_batch` to any one instance of the server,
// with `send` and not `request`, and keeps a hold until it has an evaluation of every candidate.
// The server sends `evaluation_batch`es to the sender, in any order and grouping. Its handler can
// return one for the whole batch, or it can send each evaluation as soon as that is ready.
//
// The client's `call::proposes` lets the job check the variables against the server before the run.

namespace troupe {

/// Candidates that share their variables and terms.
struct candidate_batch {
  std::vector<candidate> items;

  template <class Archive>
  void save(Archive& archive) const {
    const std::vector<variable> none;
    archive(items.empty() || !items[0].variables ? none : *items[0].variables, items.size());
    archive(items.empty() || !items[0].terms ? detail::trial_terms{} : *items[0].terms);
    for (const candidate& each : items)
      archive(each.number, each.seed, each.x);
  }

  template <class Archive>
  void load(Archive& archive) {
    const auto variables = std::make_shared<std::vector<variable>>();
    std::size_t count = 0;
    const auto terms = std::make_shared<detail::trial_terms>();
    archive(*variables, count, *terms);
    items.assign(count, {.variables = variables, .terms = terms});
    for (candidate& each : items)
      archive(each.number, each.seed, each.x);
  }
};

/// Each item has its candidate's `number`.
struct evaluation_batch {
  std::vector<evaluation> items;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(items);
    for (evaluation& each : items)
      archive(each.progress);
  }
};

}  // namespace troupe

TROUPE_MESSAGE(troupe::candidate_batch);
TROUPE_MESSAGE(troupe::evaluation_batch);
