"""Writes trace.csv, which is synthetic: a seeded second of a made-up store, with one burst."""

import random

# Each kind's share, mean work and sleep, in microseconds.
KINDS = {"get": (85, 3, 0), "scan": (10, 150, 0), "write": (5, 20, 800)}


def main() -> None:
    draw = random.Random(1)
    print("# Synthetic, from make_trace.py. It records no real service.")
    print("arrival_us,cpu_us,sleep_us,kind")
    arrival_us = 0.0
    while arrival_us < 1e6:
        (kind,) = draw.choices(list(KINDS), [share for share, _, _ in KINDS.values()])
        _, cpu_us, sleep_us = KINDS[kind]
        print(f"{int(arrival_us)},{cpu_us * draw.uniform(0.5, 1.5):.1f},{sleep_us},{kind}")
        mean_gap_us = 100 if 500e3 <= arrival_us < 530e3 else 700
        arrival_us += draw.expovariate(1 / mean_gap_us)


if __name__ == "__main__":
    main()
