#include "actors/job/report/observer.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "actors/job/report/page.hpp"
#include "actors/job/report/text.hpp"
#include "actors/job/report/timeline.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::report {

namespace {

namespace trace = base::trace;

constexpr int clock_rounds = 5;

/// A job's threads share about as many spans as Perfetto opens with ease. Each thread of a pool has
/// one for actors beside it.
std::size_t spans_per_thread(const runtime& host) {
  const std::size_t threads = std::size_t{2} * host.size() * host.workers().size();
  return std::clamp<std::size_t>(4'000'000 / threads, 100, 100'000);
}

}  // namespace

observer::observer(runtime& host, const job& wanted, const std::vector<jobs::planned_actor>& plan)
    : host_{host}, wanted_{wanted}, plan_{plan} {
  host.agree([&] {
    if (host.rank() == 0 && !wanted.options.trace.empty())
      timeline_.emplace(wanted.options.trace);
    if (host.rank() == 0 && !wanted.options.report.empty())
      page_.emplace(wanted.options.report);
  });
  start_ = compare_clocks();
  // The page needs only sums.
  recording_.emplace(std::vector<const void*>{&host, &host.system(), &scheduler_of(host.workers())},
                     start_.own, wanted.options.trace.empty() ? 1 : spans_per_thread(host));
}

observer::moment observer::compare_clocks() {
  if (host_.size() == 1) {
    const nanoseconds now = trace::now();
    return {now, now};
  }
  std::vector<nanoseconds> own;
  std::vector<nanoseconds> first;
  for (int round = 0; round < clock_rounds; ++round) {
    own.push_back(trace::now());
    first.push_back(cluster::local_rank::of(host_).broadcast(own.back()));
  }
  return {first.back() + clock_lead(own, first), first.back()};
}

/// The summary, followed by the events as text.
std::string observer::own_part(const trace::rank_log& log, const moment& end,
                               std::vector<exhibit> exhibits) const {
  const nanoseconds length = std::max<nanoseconds>(end.own - start_.own, 1);
  rank_summary summary{.threads = host_.workers().size(),
                       .busy = log.sums.busy.resampled(length, time_columns),
                       .peers = log.sums.peers,
                       .curves = log.curves,
                       .tasks = log.sums.tasks,
                       .exhibits = std::move(exhibits)};
  for (double& column : summary.busy)
    column *= time_columns / static_cast<double>(length);
  for (const trace::thread_log& thread : log.threads)
    summary.dropped += thread.dropped_spans + thread.dropped_steals;
  wire::writer out;
  wire::write(out, summary);
  std::string part{reinterpret_cast<const char*>(out.bytes().data()), out.bytes().size()};
  if (!wanted_.options.trace.empty()) {
    const double pace = static_cast<double>(end.first - start_.first) / static_cast<double>(length);
    part += timeline_events(log, host_.rank(), length, pace);
  }
  return part;
}

void observer::finish(const job_result& result, const std::optional<failure>& problem,
                      std::vector<exhibit> exhibits, const relay& collect) {
  const trace::rank_log log = recording_->finish();
  const moment end = compare_clocks();
  digest ranks{host_.size()};
  const auto conclude = [&] {
    if (timeline_) {
      timeline_->write(timeline_closing(problem ? problem->message : "done", ranks.dropped));
      timeline_->sync();
    }
    if (page_) {
      const double seconds = static_cast<double>(end.first - start_.first) / 1e9;
      page_->write(render_page({wanted_, plan_, result, problem, seconds}, ranks));
      page_->commit();
    }
    if (timeline_)
      timeline_->commit();
    if (timeline_ && ranks.dropped > 0 && !wanted_.options.quiet) {
      host_.log(fmt::format("{} leaves out {}, the shortest of their threads\n",
                            wanted_.options.trace, count_text(ranks.dropped, "event")));
    }
  };
  collect(own_part(log, end, std::move(exhibits)), [&](int rank, std::string_view part) {
    wire::reader in{std::as_bytes(std::span{part})};
    rank_summary summary{.threads = host_.workers().size(),
                         .busy = std::vector<double>(time_columns)};
    if (!part.empty())  // A lost rank is shown as idle.
      wire::read(in, summary);
    ranks.add(rank, summary);
    if (timeline_) {
      timeline_->write(rank == 0 ? timeline_opening : "");
      timeline_->write(part.substr(part.size() - in.remaining()));
    }
    if (rank + 1 == host_.size())
      conclude();
  });
}

}  // namespace troupe::report
