#include "cluster/protocol/gatherer.hpp"

namespace troupe::cluster {

gatherer::gatherer(messenger& post) : post_{post}, tree_{post.rank(), post.size()} {
  const auto route = [this](frame_type type, auto step) {
    post_.on(type, [this, step](int, wire::reader& in) {
      std::uint64_t number = 0;
      std::vector<share> shares;
      wire::read(in, number, shares);
      (this->*step)(number, std::move(shares));
    });
  };
  route(frame_type::gather_up, &gatherer::collect);
  route(frame_type::gather_down, &gatherer::finish);
}

void gatherer::start(collective call, wire::packet mine, callback done) {
  std::unique_lock lock{mutex_};
  const std::uint64_t number = started_++;
  rounds_[number].done = std::move(done);
  lock.unlock();
  collect(number, {{post_.rank(), call, std::move(mine)}});
}

void gatherer::collect(std::uint64_t number, std::vector<share> shares) {
  std::unique_lock lock{mutex_};
  round& current = rounds_[number];
  std::ranges::move(shares, std::back_inserter(current.shares));
  if (++current.contributors <= tree_.children.size())
    return;
  shares = std::move(current.shares);
  lock.unlock();
  std::ranges::sort(shares, {}, &share::rank);
  if (tree_.is_root)
    post_.post(0, frame_type::gather_down, number, shares);
  else
    post_.post(tree_.parent, frame_type::gather_up, number, shares);
}

void gatherer::finish(std::uint64_t number, std::vector<share> shares) {
  for (const int child : tree_.children)
    post_.post(child, frame_type::gather_down, number, shares);
  std::unique_lock lock{mutex_};
  const auto finished = rounds_.extract(number);
  lock.unlock();
  finished.mapped().done(std::move(shares));
}

}  // namespace troupe::cluster
