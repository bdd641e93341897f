from typing import TypeVar

T = TypeVar("T")


def same(value: T) -> T:
    return value


class FilterModule:
    def filters(self):
        return {"same": same}
