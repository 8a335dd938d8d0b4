#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/definition.h"

// YAML as a tree of text, with a position on every node. Scalars stay as typed, aliases and merge
// keys are resolved, and a repeated key is a Mistake.
namespace holdfast::yaml {

struct Node;

struct Entry {
  // Null in a list.
  const Node* key = nullptr;
  const Node* value = nullptr;
};

struct Node {
  enum class Kind : std::uint8_t { scalar, list, map };

  Kind kind = Kind::scalar;
  // A scalar written with no quotes.
  bool plain = false;
  // Roughly the bytes that it would take with its aliases written out.
  std::uint32_t expanded_bytes = 0;
  Position where;
  std::string text;
  std::vector<Entry> entries;

  [[nodiscard]] bool is_scalar() const { return kind == Kind::scalar; }
  [[nodiscard]] bool is_list() const { return kind == Kind::list; }
  [[nodiscard]] bool is_map() const { return kind == Kind::map; }
  // Nothing was written, or `~` or `null`.
  [[nodiscard]] bool is_null() const;
  // The value of a map's key, or null.
  [[nodiscard]] const Node* find(std::string_view key) const;
};

class Document {
 public:
  // Throws a Mistake.
  explicit Document(std::string_view text);
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  [[nodiscard]] const Node& root() const { return nodes_.front(); }

 private:
  std::deque<Node> nodes_;
};

}  // namespace holdfast::yaml
