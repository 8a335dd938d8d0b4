#include "pipeline/yaml.h"

#include <yaml.h>

#include <algorithm>
#include <unordered_map>

#include "pipeline/limits.h"

namespace holdfast::yaml {
namespace {

Position position_of(const yaml_mark_t& mark) {
  return {static_cast<std::uint32_t>(mark.line + 1), static_cast<std::uint32_t>(mark.column + 1)};
}

const char* chars(const yaml_char_t* text) { return reinterpret_cast<const char*>(text); }

// Builds the tree from libyaml's events.
class Builder {
 public:
  Builder(std::string_view text, std::deque<Node>& nodes) : text_(text), nodes_(nodes) {
    yaml_parser_initialize(&parser_);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const yaml_char_t*>(text.data()),
                                 text.size());
  }
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  void read_stream() {
    advance();
    if (advance() == YAML_STREAM_END_EVENT) {
      nodes_.push_back({.plain = true});
      return;
    }
    advance();
    read_node(0);
    advance();
    while (advance() != YAML_STREAM_END_EVENT) {
      const Position start = here();
      advance();
      if (!read_node(0).is_null()) throw Mistake{start, "a second YAML document starts here"};
      advance();
    }
  }

 private:
  [[nodiscard]] Position here() const { return position_of(event_.start_mark); }

  yaml_event_type_t advance() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) throw syntax_mistake();
    return event_.type;
  }

  [[nodiscard]] Mistake syntax_mistake() const {
    if (parser_.error == YAML_READER_ERROR) {
      const auto before = text_.substr(0, parser_.problem_offset);
      return {{static_cast<std::uint32_t>(std::ranges::count(before, '\n') + 1),
               static_cast<std::uint32_t>(before.size() - before.rfind('\n'))},
              "{}; save the file as UTF-8 text",
              parser_.problem};
    }
    std::string context;
    if (parser_.context != nullptr) {
      context = fmt::format(" {} from line {}", parser_.context, parser_.context_mark.line + 1);
    }
    return {position_of(parser_.problem_mark), "{}{}{}",
            parser_.problem == nullptr ? "invalid YAML" : parser_.problem, context, hint()};
  }

  // The usual causes of a syntax error, told from the line that has it.
  [[nodiscard]] std::string_view hint() const {
    std::string_view rest = text_;
    std::string_view line;
    for (std::size_t i = 0; i <= parser_.problem_mark.line; ++i) line = take_line(rest);
    const auto from = [&](std::size_t column) {
      return line.substr(std::min(column, line.size()));
    };
    const std::size_t column = parser_.problem_mark.column;
    if (from(column).starts_with('\t')) return "; indent with spaces, not tabs";
    if (text_.substr(0, text_.size() - rest.size()).find(":\u00a0") != std::string_view::npos)
      return "; a key on or above this line is followed by a no-break space";
    if (column > 0 && from(column - 1).starts_with("${")) return "; put ${...} in quotes here";
    if (line.find("schedule:") != std::string_view::npos) return "; put the schedule in quotes";
    if (from(column).starts_with(':')) return "; check the indentation, and quote text with ': '";
    return "";
  }

  const Node& read_node(std::size_t depth) {
    if (depth > kMaxNesting) throw Mistake{here(), "nested past the limit of {}", kMaxNesting};
    if (event_.type == YAML_ALIAS_EVENT) return read_alias();

    const std::size_t bytes_before = expanded_bytes_;
    Node& node = nodes_.emplace_back(Node{.where = here()});
    // The three kinds of event start with the same two members.
    const std::string anchor =
        event_.data.scalar.anchor == nullptr ? "" : chars(event_.data.scalar.anchor);
    if (const auto* tag = event_.data.scalar.tag;
        tag != nullptr && !std::string_view{chars(tag)}.starts_with("tag:yaml.org")) {
      throw Mistake{here(), "YAML reads '{}' as a tag; put the text in quotes", chars(tag)};
    }
    grow(1);
    if (event_.type == YAML_SCALAR_EVENT) {
      read_scalar(node);
    } else if (event_.type == YAML_SEQUENCE_START_EVENT) {
      node.kind = Node::Kind::list;
      while (advance() != YAML_SEQUENCE_END_EVENT) {
        node.entries.push_back({.value = &read_node(depth + 1)});
      }
    } else {
      read_map(node, depth);
    }
    node.expanded_bytes = static_cast<std::uint32_t>(expanded_bytes_ - bytes_before);
    if (!anchor.empty()) anchors_[anchor] = &node;
    return node;
  }

  const Node& read_alias() {
    const char* name = chars(event_.data.alias.anchor);
    const auto found = anchors_.find(name);
    if (found == anchors_.end()) throw Mistake{here(), "no anchor &{} is defined above", name};
    grow(found->second->expanded_bytes);
    return *found->second;
  }

  void read_scalar(Node& node) {
    node.text.assign(chars(event_.data.scalar.value), event_.data.scalar.length);
    node.plain = event_.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (node.text.find('\0') != std::string::npos) throw Mistake{here(), "text cannot hold a NUL"};
    grow(node.text.size());
  }

  void read_map(Node& map, std::size_t depth) {
    map.kind = Node::Kind::map;
    std::unordered_map<std::string_view, Position> seen;
    const Node* merged = nullptr;
    while (advance() != YAML_MAPPING_END_EVENT) {
      const Node& key = read_node(depth + 1);
      if (!key.is_scalar()) throw Mistake{key.where, "a key must be plain text"};
      if (const auto [first, fresh] = seen.emplace(key.text, key.where); !fresh) {
        throw Mistake{key.where, "repeated key '{}'; it is also on line {}", key.text,
                      first->second.line};
      }
      advance();
      const Node& value = read_node(depth + 1);
      if (key.plain && key.text == "<<") {
        merged = &value;
      } else {
        map.entries.push_back({&key, &value});
      }
    }
    if (merged == nullptr) return;
    for (const Entry& source :
         merged->is_list() ? merged->entries : std::vector<Entry>{{.value = merged}}) {
      if (!source.value->is_map()) throw Mistake{source.value->where, "only a map can be merged"};
      for (const Entry& entry : source.value->entries) {
        if (seen.emplace(entry.key->text, entry.key->where).second) map.entries.push_back(entry);
      }
    }
  }

  void grow(std::size_t bytes) {
    expanded_bytes_ += bytes;
    if (expanded_bytes_ > kMaxFileBytes) {
      throw Mistake{here(), "with its aliases expanded, the file is past the limit of {} MiB",
                    kMaxFileBytes >> 20U};
    }
  }

  std::string_view text_;
  std::deque<Node>& nodes_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::unordered_map<std::string, const Node*> anchors_;
  std::size_t expanded_bytes_ = 0;
};

}  // namespace

bool Node::is_null() const { return plain && (text.empty() || text == "~" || text == "null"); }

const Node* Node::find(std::string_view key) const {
  if (!is_map()) return nullptr;
  for (const Entry& entry : entries) {
    if (entry.key->text == key) return entry.value;
  }
  return nullptr;
}

Document::Document(std::string_view text) { Builder{without_bom(text), nodes_}.read_stream(); }

}  // namespace holdfast::yaml
