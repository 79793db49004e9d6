#include "cluster/protocol/gatherer.hpp"

#include <numeric>
#include <utility>

namespace troupe::cluster {

namespace {

/// Folds into the first share those from the same call. One that cannot be read stays apart, so
/// that the callers get to see it.
void combine_shares(std::vector<gatherer::share>& shares, const gatherer::combiner& combine) {
  gatherer::share& own = shares.front();
  const auto is_taken_in = [&](const gatherer::share& other) {
    try {
      if (other.call == own.call)
        own.data = combine(own.data, other.data);
      return other.call == own.call;
    } catch (const std::exception&) {
      return false;
    }
  };
  shares.erase(std::remove_if(shares.begin() + 1, shares.end(), is_taken_in), shares.end());
}

}  // namespace

gatherer::gatherer(messenger& post) : post_{post}, tree_{post.rank(), post.size()} {
  post_.on(frame_type::gather_up, [this](int, wire::reader& in) {
    attempt which;
    std::vector<share> shares;
    wire::read(in, which.first, which.second, shares);
    const std::lock_guard lock{mutex_};
    collection& so_far = collected_[which];
    std::ranges::move(shares, std::back_inserter(so_far.shares));
    ++so_far.children;
    send_if_complete();
  });
  post_.on(frame_type::gather_down, [this](int, wire::reader& in) {
    std::uint64_t number = 0;
    std::vector<share> shares;
    wire::read(in, number, shares);
    finish(number, std::move(shares));
  });
  post_.on_loss([this](int) {
    const std::lock_guard lock{mutex_};
    lost_ = post_.lost();
    tree_ = {post_.rank(), post_.size(), lost_};
    send_result(tree_.children);
    if (current_)
      current_->is_sent = false;
    send_if_complete();
  });
}

void gatherer::start(collective call, wire::packet mine, combiner combine, callback done) {
  const std::lock_guard lock{mutex_};
  ++started_;
  current_ = {{post_.rank(), call, std::move(mine)}, std::move(combine), std::move(done)};
  send_if_complete();
}

void gatherer::send_if_complete() {
  if (!current_ || current_->is_sent)
    return;
  collection& so_far = collected_[{finished_, lost_}];
  if (so_far.children < tree_.children.size())
    return;
  current_->is_sent = true;
  std::vector<share> shares = std::move(so_far.shares);
  shares.push_back(current_->mine);
  std::ranges::sort(shares, {}, &share::rank);
  if (current_->combine)
    combine_shares(shares, current_->combine);
  if (tree_.is_root)
    post_.post(post_.rank(), frame_type::gather_down, finished_, shares);
  else
    post_.post(tree_.parent, frame_type::gather_up, finished_, lost_, shares);
}

void gatherer::finish(std::uint64_t number, std::vector<share> shares) {
  std::unique_lock lock{mutex_};
  if (!current_ || number != finished_)
    return;
  const callback done = std::move(current_->done);
  current_.reset();
  collected_.erase(collected_.begin(), collected_.lower_bound({++finished_, {}}));
  for (const int child : tree_.children)
    post_.post(child, frame_type::gather_down, number, shares);
  if (post_.survives())
    result_ = shares;
  lock.unlock();
  done(std::move(shares));
}

void gatherer::send_result(const std::vector<int>& ranks) {
  if (result_.empty())
    return;
  for (const int rank : ranks)
    post_.post(rank, frame_type::gather_down, finished_ - 1, result_);
}

void gatherer::send_result_to_all() {
  std::vector<int> others(post_.size() - 1);
  std::iota(others.begin(), others.end(), 1);
  const std::lock_guard lock{mutex_};
  send_result(others);
}

}  // namespace troupe::cluster
