// Dicts and sets: hash tables that keep their entries in order of insertion.
#pragma once

#include "protocols.hpp"

namespace algolearn {

// The word that holds the key's value, or null. It is valid until the table next changes.
const Word* find_entry(Heap& heap, const Object& table, Value key);
void put_entry(Heap& heap, Object& table, Value key, Value value = {});
// False if the key was not there.
bool remove_entry(Heap& heap, Object& table, Value key);
void clear_table(Object& table);

std::vector<Value> keys_of(Heap& heap, const Object& table);
std::vector<Value> values_of(Heap& heap, const Object& table);
// A set's members as CPython would give them, or a fault if that order is not known.
std::vector<Value> members_in_order(Heap& heap, const Object& set);

Value copy_table(Heap& heap, const Object& table);
// Adds the items of any container to a set, or its pairs to a dict.
void update_table(Heap& heap, Object& table, Value source);

enum class SetOperation { either, both, first_only, one_only };
Value combine_sets(Heap& heap, SetOperation operation, Value a, Value b);

}  // namespace algolearn
