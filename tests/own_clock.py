"""What a program's own CPU clock says that its profile should be."""

from statistics import median

import pytest


class Rounds:
    """A program does the same parts of work in each round, and prints a line of their times.

    Now and then a part takes far longer than usual. If the host had stopped the virtual CPU, no
    sample was taken in the extra time. If the code really ran slowly, samples were. The clock
    cannot tell which, so a profile may count any amount of that extra time.
    """

    def __init__(self, output):
        rounds = [[float(word) for word in line.split()] for line in output.splitlines()]
        parts = list(zip(*rounds, strict=True))
        self.most = [sum(times) for times in parts]
        self.least = [self.without_delays(times) for times in parts]

    @staticmethod
    def without_delays(times):
        longest_usual = 1.5 * median(times)
        return sum(min(time, longest_usual) for time in times)

    def share(self, parts, others, margin=0.03):
        """Equals any share that `parts` may have, of them and `others`. Both list columns."""

        def of(own_times, other_times):
            own = sum(own_times[i] for i in parts)
            return own / (own + sum(other_times[i] for i in others))

        low, high = of(self.least, self.most), of(self.most, self.least)
        return pytest.approx((low + high) / 2, abs=(high - low) / 2 + margin)
