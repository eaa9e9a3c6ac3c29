// The words of the loop IR's text form, and a cursor over them.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/support/error.hpp"
#include "compiler/support/source.hpp"

namespace ingot {

struct Token {
  enum class Kind : uint8_t {
    word,  ///< a keyword, a name or a "$0"
    quoted_name,
    number,
    string,
    symbol,  ///< the end of a line is the symbol "\n"
    end,
  };

  Kind kind = Kind::end;
  std::string text;  ///< with any quotes and escapes undone
  Position position;
  const Source* source = nullptr;

  /// Whether it is this keyword or symbol.
  [[nodiscard]] bool is(std::string_view wanted) const {
    return (kind == Kind::word || kind == Kind::symbol) && text == wanted;
  }
  [[nodiscard]] bool is_name() const { return kind == Kind::word || kind == Kind::quoted_name; }
  [[nodiscard]] bool is_list_name() const { return is_name() && text.ends_with("..."); }
  /// A name for one entry of the list that this names: "i.0" for "i...".
  [[nodiscard]] std::string list_entry(size_t number) const;

  [[nodiscard]] std::string place() const { return source->place(position); }
  /// Throws an Error that points here.
  [[noreturn]] void fail(std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;

  /// The compiler's builders take operands that don't fit for a bug of their caller's. Here the text is at
  /// fault.
  template <class Build>
  auto blamed(Build build) const try {
    return build();
  } catch (const SourceError&) {
    throw;
  } catch (const Bug& bug) {
    fail(bug.fault());
  } catch (const Error& error) {
    fail(error.what());
  }
};

class Tokens {
 public:
  /// Lasts while a parser is inside a part of the text, so that it cannot recurse without end.
  class Nesting {
   public:
    explicit Nesting(Tokens& tokens);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  /// Leaves out blank lines, comments from "#" on, and the ends of lines inside parentheses or brackets.
  explicit Tokens(std::shared_ptr<const Source> source);

  [[nodiscard]] const std::shared_ptr<const Source>& source() const { return source_; }

  [[nodiscard]] const Token& peek(size_t ahead = 0) const;
  const Token& take();
  /// Takes the next token if it is this keyword or symbol.
  bool accept(std::string_view wanted);
  void expect(std::string_view wanted);
  const Token& take_name();

  [[nodiscard]] size_t position() const { return position_; }
  void go_to(size_t position) { position_ = position; }

 private:
  std::shared_ptr<const Source> source_;
  std::shared_ptr<const std::vector<Token>> tokens_;  ///< shared, so that a copy is only another cursor
  int depth_ = 0;
  size_t position_ = 0;
};

}  // namespace ingot
