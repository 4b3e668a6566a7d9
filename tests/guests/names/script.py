"""Spends about three quarters of its time in `heavy`."""


def light(rounds: int) -> int:
    total = 0
    for i in range(rounds):
        total += i * i % 7
    return total


def heavy(rounds: int) -> int:
    total = 0
    for i in range(3 * rounds):
        total += i * i % 7
    return total


print(light(50000) + heavy(50000))
