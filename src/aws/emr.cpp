#include "aws/emr.h"

#include "aws/json_call.h"

namespace holdfast::aws {
namespace {

constexpr Duration kLongestCall = 30s;
// A call that would have less than this left is not worth sending.
constexpr Duration kShortestCall = 500ms;
constexpr int kTriesPerPage = 4;

// A bucket gains a little more slowly here than at AWS, whose clock is not ours.
Budget budget_for(std::string_view operation) {
  constexpr Duration kTwoSeconds = 2050ms;
  if (operation == "DescribeCluster") return {10, kTwoSeconds / 2};
  if (operation == "ListClusters") return {20, kTwoSeconds};
  return {operation.ends_with("Tags") ? 5 : 10, kTwoSeconds};
}

Nothing ignore(const json& /*output*/, const Response& /*response*/) { return {}; }

json list_at(const json& object, const char* pointer) {
  const json::json_pointer path{pointer};
  return object.contains(path) && object[path].is_array() ? object[path] : json::array();
}

void read_item(const json& from, const Response& response, Cluster& cluster) {
  cluster = {.id = from.at("Id"),
             .name = text_at(from, "/Name"),
             .state = from.at("Status").at("State"),
             .reason_code = text_at(from, "/Status/StateChangeReason/Code"),
             .reason = printable(text_at(from, "/Status/StateChangeReason/Message")),
             .slots = std::max(1, from.value("StepConcurrencyLevel", 1)),
             .asked = response.sent,
             .date = response.date};
  const std::chrono::duration<double> created{
      from.value("/Status/Timeline/CreationDateTime"_json_pointer, 0.0)};
  cluster.created = Time{std::chrono::round<Duration>(created)};
  for (const json& tag : list_at(from, "/Tags"))
    cluster.tags[tag.at("Key")] = text_at(tag, "/Value");
}

void read_item(const json& from, const Response& /*response*/, Step& step) {
  step = {.id = from.at("Id"),
          .name = text_at(from, "/Name"),
          .words = list_at(from, "/Config/Args"),
          .state = from.at("Status").at("State")};
  for (const char* pointer :
       {"/Status/FailureDetails/Reason", "/Status/StateChangeReason/Message"}) {
    if (step.reason.empty()) step.reason = printable(text_at(from, pointer));
  }
}

}  // namespace

std::string Cluster::tag(std::string_view key) const {
  const auto found = tags.find(key);
  return found == tags.end() ? "" : found->second;
}

bool says_full(const Failure& failure) {
  return failure.refused() &&
         failure.message.find("Maximum number of active steps") != std::string::npos;
}

bool says_ending(const Failure& failure) {
  return failure.refused() &&
         failure.message.find("shutting down, terminated, or finished") != std::string::npos;
}

template <typename T>
struct Emr::Paging {
  std::string operation;
  json input;
  const char* field = nullptr;
  Done<Listing<T>> done;
  std::function<bool(const std::vector<T>&)> enough;
  Listing<T> listing;
  int throttles = 0;
};

Emr::Emr(Gateway& gateway, std::string region)
    : gateway_(gateway), region_(std::move(region)), all_calls_(25, 205ms) {}

void Emr::call(const std::string& operation, std::string input, Instant deadline,
               Done<Response> done) {
  Budget& budget = budgets_.try_emplace(operation, budget_for(operation)).first->second;
  const Instant turn = std::max(budget.earliest(now()), all_calls_.earliest(now()));
  if (deadline - turn < kShortestCall) {
    gateway_.at({}, [done] {
      done(Failure{Failure::Kind::throttled, "", "EMR's rate limit left no time for the call"});
    });
    return;
  }
  budget.spend(turn);
  all_calls_.spend(now());
  Request request = json_request(Service::emr, region_, operation, std::move(input));
  request.idempotent = operation.starts_with("List") || operation.starts_with("Describe");
  request.deadline = std::min(deadline, turn + kLongestCall);
  gateway_.at(turn, [this, &budget, request = std::move(request), done = std::move(done)] {
    gateway_.send(request, [this, &budget, done](Result<Response> result) {
      const auto* failure = std::get_if<Failure>(&result);
      if (failure != nullptr && failure->kind == Failure::Kind::throttled) budget.drain(now());
      done(std::move(result));
    });
  });
}

template <typename T>
void Emr::next_page(const std::shared_ptr<Paging<T>>& paging) {
  const auto read = [paging](const json& output, const Response& response) {
    Listing<T>& listing = paging->listing;
    for (const json& item : output.value(paging->field, json::array())) {
      read_item(item, response, listing.items.emplace_back());
    }
    if (listing.pages++ == 0) {
      listing.asked = response.sent;
      listing.date = response.date;
    }
    return text_at(output, "/Marker");
  };
  const auto go_on = [this, paging](Result<std::string> marker) {
    if (auto* failure = std::get_if<Failure>(&marker)) {
      const bool again =
          failure->kind == Failure::Kind::throttled && ++paging->throttles < kTriesPerPage;
      again ? next_page(paging) : paging->done(std::move(*failure));
    } else if (std::get<std::string>(marker).empty() ||
               (paging->enough && paging->enough(paging->listing.items))) {
      paging->listing.complete = std::get<std::string>(marker).empty();
      paging->done(std::move(paging->listing));
    } else {
      paging->throttles = 0;
      paging->input["Marker"] = std::get<std::string>(marker);
      next_page(paging);
    }
  };
  call(paging->operation, paging->input.dump(), kNever, reading<std::string>(go_on, read));
}

void Emr::list_clusters(Done<Listing<Cluster>> done) {
  const json input{{"ClusterStates", {"STARTING", "BOOTSTRAPPING", "RUNNING", "WAITING"}}};
  next_page(std::make_shared<Paging<Cluster>>(
      Paging<Cluster>{"ListClusters", input, "Clusters", std::move(done)}));
}

void Emr::describe(const std::string& cluster, Done<Cluster> done) {
  call("DescribeCluster", json{{"ClusterId", cluster}}.dump(), kNever,
       reading(std::move(done), [](const json& output, const Response& response) {
         Cluster found;
         read_item(output.at("Cluster"), response, found);
         return found;
       }));
}

void Emr::start(const std::string& input, Instant deadline, Done<std::string> done) {
  call("RunJobFlow", input, deadline,
       reading(std::move(done), [](const json& output, const Response&) {
         return output.at("JobFlowId").get<std::string>();
       }));
}

void Emr::terminate(const std::string& cluster, Instant deadline, Done<Nothing> done) {
  call("TerminateJobFlows", json{{"JobFlowIds", Strings{cluster}}}.dump(), deadline,
       reading(std::move(done), ignore));
}

void Emr::add_tag(const std::string& cluster, std::string_view key, const std::string& value,
                  Instant deadline, Done<Nothing> done) {
  const json tag{{"Key", key}, {"Value", value}};
  call("AddTags", json{{"ResourceId", cluster}, {"Tags", json::array({tag})}}.dump(), deadline,
       reading(std::move(done), ignore));
}

void Emr::remove_tag(const std::string& cluster, std::string_view key, Instant deadline,
                     Done<Nothing> done) {
  call("RemoveTags", json{{"ResourceId", cluster}, {"TagKeys", json::array({key})}}.dump(),
       deadline, reading(std::move(done), ignore));
}

void Emr::active_steps(const std::string& cluster, Done<Listing<Step>> done) {
  const json input{{"ClusterId", cluster},
                   {"StepStates", {"PENDING", "CANCEL_PENDING", "RUNNING"}}};
  next_page(
      std::make_shared<Paging<Step>>(Paging<Step>{"ListSteps", input, "Steps", std::move(done)}));
}

void Emr::recent_steps(const std::string& cluster, Enough enough, Done<Listing<Step>> done) {
  const json input{{"ClusterId", cluster}};
  next_page(std::make_shared<Paging<Step>>(
      Paging<Step>{"ListSteps", input, "Steps", std::move(done), std::move(enough)}));
}

void Emr::add_steps(const std::string& cluster, const std::vector<Step>& steps, Instant deadline,
                    Done<Strings> done) {
  json input{{"JobFlowId", cluster}, {"Steps", json::array()}};
  for (const Step& step : steps) {
    // Any other action on failure would end the cluster, or cancel other people's steps.
    input["Steps"].push_back(
        {{"Name", step.name},
         {"ActionOnFailure", "CONTINUE"},
         {"HadoopJarStep", {{"Jar", "command-runner.jar"}, {"Args", step.words}}}});
  }
  call("AddJobFlowSteps", input.dump(), deadline,
       reading(std::move(done), [](const json& output, const Response&) {
         return output.at("StepIds").get<Strings>();
       }));
}

void Emr::cancel_steps(const std::string& cluster, const Strings& steps, Done<Nothing> done) {
  const json input{
      {"ClusterId", cluster}, {"StepIds", steps}, {"StepCancellationOption", "SEND_INTERRUPT"}};
  call("CancelSteps", input.dump(), kNever, reading(std::move(done), ignore));
}

}  // namespace holdfast::aws
