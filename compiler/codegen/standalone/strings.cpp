// The caller's strings are pointers, and the kernels' are numbers. A string that the model does not know gets
// the number of its slot in a second table, which holds the caller's own pointer.
#include <ingot/fnv1a.hpp>

#include "compiler/codegen/standalone/parts.hpp"

namespace ingot {
namespace {

/// StringTableView, in code.
struct KnownStrings {
  KnownStrings(Procedure& p, Word table)
      : count(p.at(table, 8)[0]),
        slot_count(p.at(table, 8)[1]),
        offsets(p.at(table, 8)[2]),
        slots(p.at(offsets[count + 1].address(), 4)),
        text(slots[slot_count].address()) {}

  Word count;
  Word slot_count;
  Place offsets;
  Place slots;
  Word text;
};

/// It stops at the first difference, so it passes the end of neither.
Word are_equal(Procedure& p, Word a, Word b, Word bytes) {
  const Place same = p.variable(0);
  const Place limit = p.variable(bytes);
  p.while_([&] { return same < limit; },
           [&] {
             p.if_(equal(p.at(a, 1)[same], p.at(b, 1)[same]), [&] { same = same + 1; }, [&] { limit = 0; });
           });
  return equal(same, bytes);
}

/// `number_of(known, new_strings, new_slots, text)`
llvm::Function* emit_number_of(llvm::Module& unit) {
  Procedure p(unit, "number_of", 4);
  const KnownStrings known(p, p.argument(0));
  const Word text = p.argument(3);
  const Place bytes = p.variable(0);
  const Place hash = p.variable(fnv1a_basis);
  p.while_([&] { return Word(p.at(text, 1)[bytes]); },
           [&] {
             hash = (hash ^ p.at(text, 1)[bytes]) * fnv1a_prime;
             bytes = bytes + 1;
           });
  const Word home = hash ^ hash >> 32;

  const Place slot = p.variable(home & (known.slot_count - 1));
  p.while_([&] { return Word(known.slots[slot]); },
           [&] {
             const Word number = known.slots[slot] - 1;
             const Word start = known.offsets[number];
             p.if_(equal(known.offsets[number + 1] - start, bytes),
                   [&] { p.return_if(are_equal(p, known.text + start, text, bytes), number); });
             slot = (slot + 1) & (known.slot_count - 1);
           });

  const Place new_strings = p.at(p.argument(1), p.pointer_bytes());
  const Word new_slots = p.argument(2);
  slot = home % new_slots;
  p.while_([&] { return Word(new_strings[slot]); },
           [&] {
             p.return_if(are_equal(p, new_strings[slot], text, bytes + 1), known.count + slot);
             slot = p.select(equal(slot + 1, new_slots), 0, slot + 1);
           });
  new_strings[slot] = text;
  return p.finish(known.count + slot);
}

}  // namespace

void number_strings(Procedure& p, const StringTables& tables, Word texts, Word numbers, Word count) {
  llvm::Function* number_of = p.module().getFunction("number_of");
  if (number_of == nullptr) number_of = emit_number_of(p.module());
  p.for_(0, count, [&](Word i) {
    const Word text = p.at(texts, p.pointer_bytes())[i];
    p.return_if(equal(text, 0), code_of(Standalone::Status::bad_tensor));
    p.at(numbers, 8)[i] = p.call(number_of, {tables.known, tables.new_strings, tables.new_slots, text});
  });
}

void spell_strings(Procedure& p, const StringTables& tables, Word spelled, Word numbers, Word texts,
                   Word count) {
  const KnownStrings known(p, tables.known);
  p.for_(0, count, [&](Word i) {
    const Word number = p.at(numbers, 8)[i];
    const Place text = p.at(texts, p.pointer_bytes())[i];
    p.if_(
        number < known.count, [&] { text = spelled + known.offsets[number] + number; },
        [&] { text = p.at(tables.new_strings, p.pointer_bytes())[number - known.count]; });
  });
}

}  // namespace ingot
