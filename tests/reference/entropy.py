"""docs/format/entropy.md, plainly."""

TOTAL = 32768


def starts_of(weights):
    """The start of each token, and then TOTAL."""
    weights = [int(weight) for weight in weights]
    spare = TOTAL - sum(weight > 0 for weight in weights)
    return [
        sum(weights[:token]) * spare // sum(weights) + sum(weight > 0 for weight in weights[:token])
        for token in range(len(weights) + 1)
    ]


class Stream:
    def __init__(self, data):
        self.data = bytes(data)
        self.position = len(self.data) if len(self.data) <= 8 else 5 + (len(self.data) - 5) % 4
        self.state = int.from_bytes(self.data[: self.position], "little") % 2**63

    def token(self, starts):
        slot = self.state % TOTAL
        token = sum(start <= slot for start in starts) - 1
        start, end = int(starts[token]), int(starts[token + 1])
        self.state = self.state // TOTAL * (end - start) + slot - start
        return token

    def bits(self, count):
        self.state, bits = divmod(self.state, 2**count)
        return bits

    def refill(self):
        if self.state < 2**31 and self.position < len(self.data):
            self.state = self.state * 2**32 + int.from_bytes(self.data[self.position : self.position + 4], "little")
            self.position += 4
