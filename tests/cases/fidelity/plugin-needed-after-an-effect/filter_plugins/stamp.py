import uuid


class FilterModule:
    def filters(self):
        return {"stamped": stamped}


def stamped(name, memory=[]):  # noqa: B006
    memory[:] = memory or [uuid.uuid4().hex]
    with open("stamps", "a") as stamps:
        stamps.write(memory[0] + "\n")
    return name
