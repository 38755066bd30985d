"""The sort that other programs begin with. Unlike `sorted`, it leaves its choices to the model."""


def sorted_positions(keys: list[float]) -> list[int]:
    """The positions of the keys, from the least key up. Equal keys keep their order."""
    order: list[int] = []
    for position, key in enumerate(keys):
        place = position
        while place > 0 and keys[order[place - 1]] > key:
            place -= 1
        order.insert(place, position)
    return order
