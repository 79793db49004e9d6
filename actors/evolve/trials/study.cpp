#include "actors/evolve/trials/study.hpp"

#include <bit>
#include <cstring>

#include <troupe/wire.hpp>

#include "actors/evolve/trials/study_identity.hpp"
#include "base/core/messages.hpp"

namespace troupe::engines {

namespace {

constexpr base::envelope study_format{"TROUPEST", 1, "study", "this file is not a search's study"};

enum class message_type : std::uint8_t { settings = 1, proposal = 2, result = 3, withdrawal = 4 };

using message_length = std::uint32_t;
using record = base::record_file::record;

std::string encode(message_type type, const auto&... fields) {
  wire::writer out;
  wire::write(out, type, fields...);
  return {reinterpret_cast<const char*>(out.bytes().data()), out.bytes().size()};
}

/// Returns false if the message is of another type. Throws `error` if it is cut short.
bool decode(const std::string& message, message_type type, auto&... fields) {
  if (!message.starts_with(static_cast<char>(type)))
    return false;
  wire::reader in{std::as_bytes(std::span{message}).subspan(1)};
  wire::read(in, fields...);
  return true;
}

/// The whole messages. `loose` becomes the number of records after them.
std::vector<std::string> read_messages(base::record_file& file, std::uint64_t& loose) {
  std::vector<std::string> messages;
  std::string bytes;
  file.read([&](const record& next) {
    bytes.append(next.data(), next.size());
    message_length length = 0;
    std::memcpy(&length, bytes.data(), sizeof length);
    if (bytes.size() >= sizeof length + std::size_t{length})
      messages.push_back(std::exchange(bytes, {}).substr(sizeof length, length));
  });
  loose = bytes.size() / sizeof(record);
  return messages;
}

/// Calls `read`, and blames the file for whatever goes wrong.
void read_soundly(const place& where, const auto& read) {
  try {
    read();
  } catch (const error& cause) {
    base::refuse(where, "the record of the trials is damaged: {}", cause.what());
  }
}

}  // namespace

void study::open(const std::string& path, const std::vector<jobs::planned_actor>& plan,
                 std::size_t actor, search_algorithm& algorithm) {
  jobs::identifier identity{plan_of_study(problem_, plan, actor), problem_.options.seed};
  std::uint64_t loose = 0;
  const std::vector<std::string> messages =
      read_messages(file_.emplace(path, study_format, "search"), loose);
  if (!messages.empty()) {
    jobs::job_identity saved;
    read_soundly({path}, [&] {
      std::string name;
      if (!decode(messages.front(), message_type::settings, saved, name))
        throw error{"it does not start with its settings"};
      algorithm = parse_search_algorithm(name);
    });
    identity.require_same(saved, path);
    read_events({messages.begin() + 1, messages.end()}, {path});
  }
  if (past.points.size() > problem_.options.evaluations) {
    const std::uint64_t known = problem_.known.size();
    base::refuse({path}, "the study has {} already, so 'evaluations' must be at least that",
                 base::counted(past.points.size() - known, "trial"));
  }
  file_->drop_torn(loose);
  if (messages.empty())
    append(encode(message_type::settings, identity.complete(), std::string{to_string(algorithm)}));
}

std::vector<std::string> study::warnings() const {
  return file_ ? file_->warnings() : std::vector<std::string>{};
}

void study::read_events(const std::vector<std::string>& messages, const place& where) {
  read_soundly(where, [&] {
    std::vector<const std::string*> standing;
    for (const std::string& message : messages) {
      if (std::uint64_t count = 0; decode(message, message_type::withdrawal, count))
        standing.resize(std::min<std::size_t>(standing.size(), count));
      else
        standing.push_back(&message);
    }
    for (const std::string* message : standing) {
      ++events_;
      if (std::vector<double> point; decode(*message, message_type::proposal, point)) {
        problem_.space.check(point);
        past.points.push_back(std::move(point));
        past.events.emplace_back();
        continue;
      }
      std::uint64_t number = 0;
      trial_result result;
      if (!decode(*message, message_type::result, number, result) || number >= past.points.size() ||
          result.values.size() != problem_.objectives || past.results.contains(number))
        base::fail("event {} does not fit those before it", events_);
      if (result.is_success())
        confirmed_ = events_;
      past.results[number] = std::move(result);
      past.events.emplace_back(number);
    }
  });
}

void study::append(const std::string& message) {
  const auto length =
      std::bit_cast<std::array<char, 4>>(static_cast<message_length>(message.size()));
  const std::string bytes = std::string{length.data(), length.size()} + message;
  std::vector<record> records((bytes.size() - 1) / sizeof(record) + 1);
  std::memcpy(records.data(), bytes.data(), bytes.size());
  file_->append(records);
  if (clock::now() - synced_ >= std::chrono::seconds{1})
    sync();
}

void study::add_event(std::string message, bool is_success) {
  if (file_)
    append(message);
  else
    kept_->push_back(std::move(message));
  ++events_;
  if (is_success)
    confirmed_ = events_;
}

void study::add_proposal(std::span<const double> point) {
  if (file_ || kept_)
    add_event(encode(message_type::proposal, std::vector(point.begin(), point.end())), false);
}

void study::add_result(std::uint64_t number, const trial_result& result) {
  if (file_ || kept_)
    add_event(encode(message_type::result, number, result), result.is_success());
}

void study::withdraw_failures() {
  if (file_ && confirmed_ < events_)
    append(encode(message_type::withdrawal, confirmed_));
  events_ = confirmed_;
  if (kept_)
    kept_->resize(events_);
  sync();
}

void study::sync() {
  if (file_)
    file_->sync();
  synced_ = clock::now();
}

void study::save(const checkpoint_writer& out) {
  sync();
  std::vector<std::string> messages = kept_.value_or(std::vector<std::string>{});
  messages.resize(kept_ ? confirmed_ : 0);
  out.save("events", confirmed_, messages);
}

void study::load(const checkpoint_reader& in) {
  std::uint64_t count = 0;
  std::vector<std::string> messages;
  in.load("events", count, messages);
  if (file_ && events_ < count)
    base::refuse({file_->path()}, "cannot resume, because the checkpoint has seen more trials");
  if (file_)
    return;
  read_events(messages, {"the checkpoint"});
  kept_ = std::move(messages);
}

}  // namespace troupe::engines
