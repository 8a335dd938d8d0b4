#include "executors/emr/pool.h"

namespace holdfast::emr {
namespace {

using enum Member::Standing;

constexpr Duration kFreshEnough = 5s;
constexpr Duration kLongestBootPoll = 15s;

auto age_of(const aws::Cluster& cluster) { return std::tie(cluster.created, cluster.id); }

// A lease in hand is worth more than one that takes a pause.
int nearness(const Member* member) {
  if (member->lease.held()) return 0;
  return member->lease.being_taken() ? 1 : 2;
}

// Gives out `demand` a step at a time, each to the shortest queue that has room.
void share_out(int demand, const std::vector<Member*>& members, std::map<Member*, int>& quotas) {
  struct Queue {
    int* quota;
    int load;
    int slots;
    int depth;
  };
  std::vector<Queue> queues;
  queues.reserve(members.size());
  for (Member* member : members)
    queues.push_back({&quotas[member], member->cluster->load(), member->slots(), member->depth()});
  for (; demand > 0; --demand) {
    std::erase_if(queues,
                  [](const Queue& queue) { return queue.load + *queue.quota >= queue.depth; });
    if (queues.empty()) return;
    ++*std::ranges::min(queues, {}, [](const Queue& queue) {
         return (queue.load + *queue.quota + 1.0) / queue.slots;
       }).quota;
  }
}

}  // namespace

Pool::Pool(aws::Emr& emr, const ExecutorSpec& spec, Clusters& clusters, std::string key)
    : emr_(emr),
      spec_(spec),
      clusters_(clusters),
      key_(std::move(key)),
      rules_(spec.emr),
      roster_(emr, [&emr](auto done) { emr.list_clusters(std::move(done)); }),
      nursery_(emr, rules_, key_) {}

Member& Pool::member(const std::string& id) {
  return members_.try_emplace(id, clusters_.get(id), key_, spec_.poll_interval).first->second;
}

Placement Pool::place(int demand) {
  raise_newborns();
  Placement placement;
  Quotas quotas;
  if (demand == 0) {
    demand_since_.reset();
  } else {
    if (!demand_since_) demand_since_ = emr_.now() - std::min(kFreshEnough, spec_.poll_interval);
    if (short_of_clusters_) roster_.since(emr_.now() - spec_.poll_interval);
    if (const Roster* roster = roster_.since(*demand_since_)) {
      placement.rest = allot(demand, *roster, quotas);
    } else if (const aws::Failure* trouble = roster_.trouble()) {
      placement.rest = news_of(*trouble, "to list clusters");
    }
  }

  for (auto& [id, member] : members_) {
    const bool needed = quotas[&member] > 0 && member.due();
    member.tend(needed, demand > 0);
    if (!needed || !member.lease.held() || !member.survey(*demand_since_) || !member.joinable() ||
        !member.cluster->receptive())
      continue;
    placement.offers.push_back({member.cluster, quotas[&member], member.lease.until()});
    member.used();
  }
  if (const Roster* roster = roster_.last()) {
    std::erase_if(members_, [&](const auto& entry) {
      const auto& [id, member] = entry;
      const bool over =
          member.standing == ended || (member.standing == usable && member.lease.settled());
      return over && std::ranges::count(roster->items, id, &aws::Cluster::id) == 0 &&
             roster->asked > member.born + kListingLag;
    });
  }
  return placement;
}

void Pool::raise_newborns() {
  if (nursery_.awaits_listing() && !closed_)
    roster_.since(emr_.now() - std::min(kLongestBootPoll, spec_.poll_interval));
  for (const Nursery::Birth& birth : nursery_.collect(roster_.last())) {
    Member& born = member(birth.id);
    born.standing = newborn;
    born.born = birth.asked;
    born.lease.inherit(birth.term);
  }
  for (auto& [id, member] : members_) {
    if (member.standing == newborn) judge(member);
  }
}

void Pool::judge(Member& newborn) {
  const Duration interval = std::min(kLongestBootPoll, spec_.poll_interval);
  const aws::Cluster* described = newborn.cluster->facts.description.since(newborn.born, interval);
  if (described == nullptr) return;
  if (described->ending()) {
    nursery_.stillborn(*described);
    newborn.standing = ended;
    return;
  }
  if (!described->up()) return;
  if (!newborn.up_since) newborn.up_since = emr_.now();
  const Roster* roster = roster_.since(*newborn.up_since, interval);
  if (roster == nullptr) return;
  if (std::ranges::count(roster->items, described->id, &aws::Cluster::id) == 0 &&
      roster->asked < newborn.born + kListingLag)
    return;
  const auto older = std::ranges::count_if(living(*roster), [&](const aws::Cluster* other) {
    return other->id != described->id && age_of(*other) < age_of(*described);
  });
  newborn.standing = older < spec_.emr.max_clusters ? usable : unwanted;
  newborn.used();
  nursery_.came_up();
}

std::vector<const aws::Cluster*> Pool::living(const Roster& roster) const {
  std::vector<const aws::Cluster*> clusters;
  for (const aws::Cluster& cluster : roster.items) {
    const auto known = members_.find(cluster.id);
    if (rules_.in_pool(cluster) && (known == members_.end() || known->second.standing != ended)) {
      clusters.push_back(&cluster);
    }
  }
  std::ranges::sort(clusters, {}, [](const aws::Cluster* cluster) { return age_of(*cluster); });
  return clusters;
}

int Pool::count_newborns() const {
  return nursery_.expected() +
         static_cast<int>(std::ranges::count(
             members_, newborn, [](const auto& entry) { return entry.second.standing; }));
}

int Pool::vacancies(const Roster& roster) const {
  if (!rules_.may_start() || !nursery_.willing()) return 0;
  const auto unlisted = std::ranges::count_if(members_, [&](const auto& entry) {
    return entry.second.standing != ended &&
           std::ranges::count(roster.items, entry.first, &aws::Cluster::id) == 0 &&
           roster.asked < entry.second.born + kListingLag;
  });
  return spec_.emr.max_clusters - nursery_.expected() -
         static_cast<int>(unlisted + std::ssize(living(roster)));
}

News Pool::allot(int demand, const Roster& roster, Quotas& quotas) {
  std::vector<Member*> candidates;
  for (const aws::Cluster* cluster : living(roster)) {
    const bool within_limit =
        !rules_.may_start() || std::ssize(candidates) < spec_.emr.max_clusters;
    if (rules_.matches(*cluster) && within_limit) candidates.push_back(&member(cluster->id));
  }
  for (auto& [id, own] : members_) {
    const bool unlisted = own.up_since && own.standing == usable &&
                          std::ranges::count(roster.items, id, &aws::Cluster::id) == 0;
    if (unlisted) candidates.push_back(&own);
  }
  bool all_surveyed = true;
  std::vector<Member*> open;
  for (Member* candidate : candidates) {
    if (candidate->standing != usable) continue;
    const bool surveyed = candidate->survey(*demand_since_);
    all_surveyed = all_surveyed && surveyed;
    if (surveyed && candidate->joinable()) open.push_back(candidate);
  }

  std::ranges::stable_sort(open, {}, nearness);
  for (Member* member : open) {
    demand -= quotas[member] = std::clamp(member->slots() - member->cluster->load(), 0, demand);
  }
  demand -= count_newborns() * rules_.slots();
  const int vacant = vacancies(roster);
  short_of_clusters_ =
      demand > 0 && (open.empty() || std::ssize(living(roster)) < spec_.emr.max_clusters ||
                     !rules_.may_start() || open.size() < candidates.size());
  if (vacant <= 0) {
    share_out(demand, open, quotas);
  } else if (demand > 0 && all_surveyed &&
             roster.asked >= emr_.now() - spec_.poll_interval - kFreshEnough) {
    nursery_.start(roster);
  }

  if (std::ranges::any_of(open, [](Member* member) { return member->cluster->own() > 0; })) {
    return news::Held{"room in the pool " + spec_.emr.pool, true};
  }
  const auto troubled = [](const Member* member) { return member->trouble() != nullptr; };
  if (!candidates.empty() && std::ranges::all_of(candidates, troubled) && count_newborns() == 0) {
    return news_of(*candidates[0]->trouble(), "a call about " + candidates[0]->cluster->facts.id);
  }
  if (!open.empty()) return news::Held{"a lease in the pool " + spec_.emr.pool};
  return all_surveyed ? explain_wait(roster, !candidates.empty()) : news::Held{};
}

News Pool::explain_wait(const Roster& roster, bool any_match) {
  const std::string& pool = spec_.emr.pool;
  if (count_newborns() > 0)
    return news::Held{fmt::format("a new cluster of the pool {} to come up", pool)};
  if (const News* setback = nursery_.setback(); setback != nullptr && !any_match) return *setback;
  if (const aws::Failure* trouble = roster_.trouble()) return news_of(*trouble, "to list clusters");
  std::string why = any_match ? "each is busy, starting or leased" : "it has none";
  if (!any_match && !living(roster).empty())
    why = "it is at max_clusters, with clusters of another kind";
  return news::Held{fmt::format("a free cluster in the pool {} ({})", pool, why), true};
}

std::optional<aws::Result<Strings>> Pool::haunts(Instant since) {
  if (const Roster* roster = roster_.since(since)) {
    Strings ids;
    for (const aws::Cluster* cluster : living(*roster)) ids.push_back(cluster->id);
    return ids;
  }
  if (const aws::Failure* trouble = roster_.trouble()) return *trouble;
  return std::nullopt;
}

bool Pool::busy() const {
  return (nursery_.expected() > 0 && !closed_) ||
         std::ranges::any_of(members_, [&](const auto& entry) {
           const Member& member = entry.second;
           if (member.standing == ended || (closed_ && member.lease.being_taken())) return false;
           return member.standing == unwanted || !member.lease.settled() ||
                  (member.standing == newborn && !closed_);
         });
}

void Pool::close() {
  closed_ = true;
  for (auto& [id, member] : members_) member.close();
}

}  // namespace holdfast::emr
