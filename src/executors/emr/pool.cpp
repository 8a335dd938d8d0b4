#include "executors/emr/pool.h"

namespace holdfast::emr {
namespace {

using enum Member::Role;

constexpr Duration kFreshEnough = 5s;
constexpr Duration kLongestBootPoll = 15s;

bool lists(const Roster& roster, const std::string& id) {
  return std::ranges::count(roster.items, id, &aws::Cluster::id) > 0;
}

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

Pool::Pool(aws::Emr& emr, const ExecutorSpec& spec, Tenancies& clusters, std::string key)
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
      const Survey found = survey(*roster);
      quotas = allot(demand, *roster, found);
      placement.rest = explain_wait(*roster, found);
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
      const bool over = member.role == ended || (member.role == usable && member.lease.settled());
      return over && !lists(*roster, id) && roster->asked > member.born + kListingLag;
    });
  }
  return placement;
}

void Pool::raise_newborns() {
  if (nursery_.awaits_listing() && !closed_)
    roster_.since(emr_.now() - std::min(kLongestBootPoll, spec_.poll_interval));
  for (const Nursery::Birth& birth : nursery_.collect(roster_.last())) {
    Member& born = member(birth.id);
    born.role = newborn;
    born.born = birth.asked;
    born.lease.inherit(birth.term);
  }
  for (auto& [id, member] : members_) {
    if (member.role == newborn) judge(member);
  }
}

void Pool::judge(Member& young) {
  const Duration interval = std::min(kLongestBootPoll, spec_.poll_interval);
  const aws::Cluster* described = young.cluster->facts.description.since(young.born, interval);
  if (described == nullptr) return;
  if (described->ending()) {
    nursery_.stillborn(*described);
    young.role = ended;
    return;
  }
  if (!described->up()) return;
  if (!young.up_since) young.up_since = emr_.now();
  const Roster* roster = roster_.since(*young.up_since, interval);
  if (roster == nullptr) return;
  if (!lists(*roster, described->id) && roster->asked < young.born + kListingLag) return;
  const auto older = std::ranges::count_if(living(*roster), [&](const aws::Cluster* other) {
    return other->id != described->id && age_of(*other) < age_of(*described);
  });
  young.role = older < spec_.emr.max_clusters ? usable : unwanted;
  young.used();
  nursery_.came_up();
}

std::vector<const aws::Cluster*> Pool::living(const Roster& roster) const {
  std::vector<const aws::Cluster*> clusters;
  for (const aws::Cluster& cluster : roster.items) {
    const auto known = members_.find(cluster.id);
    if (rules_.in_pool(cluster) && (known == members_.end() || known->second.role != ended)) {
      clusters.push_back(&cluster);
    }
  }
  std::ranges::sort(clusters, {}, [](const aws::Cluster* cluster) { return age_of(*cluster); });
  return clusters;
}

int Pool::count_newborns() const {
  return nursery_.expected() +
         static_cast<int>(std::ranges::count(members_, newborn,
                                             [](const auto& entry) { return entry.second.role; }));
}

int Pool::vacancies(const Roster& roster) const {
  if (!rules_.may_start() || !nursery_.willing()) return 0;
  const auto unlisted = std::ranges::count_if(members_, [&](const auto& entry) {
    return entry.second.role != ended && !lists(roster, entry.first) &&
           roster.asked < entry.second.born + kListingLag;
  });
  return spec_.emr.max_clusters - nursery_.expected() -
         static_cast<int>(unlisted + std::ssize(living(roster)));
}

std::vector<Member*> Pool::candidates(const Roster& roster) {
  std::vector<Member*> found;
  for (const aws::Cluster* cluster : living(roster)) {
    const bool within_limit = !rules_.may_start() || std::ssize(found) < spec_.emr.max_clusters;
    if (rules_.matches(*cluster) && within_limit) found.push_back(&member(cluster->id));
  }
  for (auto& [id, own] : members_) {
    const bool ours = own.role == newborn || (own.role == usable && own.up_since);
    if (ours && !lists(roster, id)) found.push_back(&own);
  }
  return found;
}

Pool::Survey Pool::survey(const Roster& roster) {
  Survey survey{candidates(roster)};
  for (Member* candidate : survey.candidates) {
    if (candidate->role != usable) continue;
    const bool known = candidate->survey(*demand_since_);
    survey.complete = survey.complete && known;
    if (known && candidate->joinable()) survey.open.push_back(candidate);
  }
  std::ranges::sort(survey.open, {}, [&](const Member* member) {
    return std::pair{nearness(member), std::ranges::find(survey.candidates, member)};
  });
  return survey;
}

Pool::Quotas Pool::allot(int demand, const Roster& roster, const Survey& survey) {
  Quotas quotas;
  for (Member* member : survey.open) {
    demand -= quotas[member] = std::clamp(member->slots() - member->cluster->load(), 0, demand);
  }
  demand -= count_newborns() * rules_.slots();
  short_of_clusters_ =
      demand > 0 && (!rules_.may_start() || std::ssize(survey.open) < spec_.emr.max_clusters);
  if (vacancies(roster) <= 0) {
    share_out(demand, survey.open, quotas);
  } else if (demand > 0 && survey.complete &&
             roster.asked >= emr_.now() - spec_.poll_interval - kFreshEnough) {
    nursery_.start(roster);
  }
  return quotas;
}

News Pool::explain_wait(const Roster& roster, const Survey& survey) {
  const std::string& pool = spec_.emr.pool;
  if (std::ranges::any_of(survey.open, [](Member* member) { return member->cluster->own() > 0; })) {
    return news::Held{"room in the pool " + pool, true};
  }
  const bool any_match = !survey.candidates.empty();
  if (any_match && std::ranges::all_of(survey.candidates, [](const Member* member) {
        return member->trouble() != nullptr;
      })) {
    const Member& first = *survey.candidates.front();
    return news_of(*first.trouble(), "a call about " + first.cluster->facts.id);
  }
  if (!survey.open.empty()) return news::Held{"a lease in the pool " + pool};
  if (!survey.complete) return news::Held{};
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
           if (member.role == ended || (closed_ && member.lease.being_taken())) return false;
           return member.role == unwanted || !member.lease.settled() ||
                  (member.role == newborn && !closed_);
         });
}

void Pool::close() {
  closed_ = true;
  for (auto& [id, member] : members_) member.close();
}

}  // namespace holdfast::emr
