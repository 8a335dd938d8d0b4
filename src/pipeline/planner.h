#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "pipeline/plan.h"

namespace holdfast {

// Gathers targets into a graph, and sorts it. Nothing here recurses: a chain may be 100,000 long.
// Everything throws a Mistake.
class Planner {
 public:
  enum class ItemEdges : std::uint8_t { by_item, whole };
  // Whether an action is taken as met. It is `named` by a target, or else only needed.
  using IsMet = std::function<bool(const Action&, bool named)>;

  explicit Planner(const PipelineFile& file) : file_(file) {}

  // Adds a target, to run after those added before. An action that they named runs only once, with
  // them, so it is a cycle if this target has anything new before it.
  Planner& add(const Stages& stages);
  Plan finish(const IsMet& is_met, ItemEdges edges);

 private:
  struct Vertex {
    Step step;
    Position where;
    // The action whose items it takes.
    std::optional<StepId> source;
    bool named = false;
    bool on_path = false;
    std::size_t edges_walked = 0;
    std::optional<StepId> placed;
  };

  [[nodiscard]] StepId count() const { return static_cast<StepId>(vertices_.size()); }
  StepId join_steps(std::vector<StepId> steps);
  // Brings in an action and all that it needs. Whatever is new starts after `floor`.
  StepId include(const Reference& entry, const std::vector<StepId>& floor);
  StepId vertex_for(const Reference& reference, const std::vector<StepId>& floor);
  void place(StepId root, Plan& plan, ItemEdges edges);
  void append(Vertex& vertex, Plan& plan, ItemEdges edges);
  // Each step of `loop` waits for the next, and the last for the first.
  [[nodiscard]] Mistake cycle(std::span<const StepId> loop) const;

  const PipelineFile& file_;
  std::vector<Vertex> vertices_;
  std::unordered_map<const Action*, StepId> ids_;
  // Empty, or the one step that ends the targets so far.
  std::vector<StepId> earlier_targets_;
};

Strings action_names(const PipelineFile& file);

}  // namespace holdfast
