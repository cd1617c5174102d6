"""Made-up rows in the layouts of SherLock's tables."""

import numpy as np

START = 1_460_000_000_000
LOG_HEADER = "UserId,UUID,Details,Action,ActionType,SessionType,Version,SessionID"


def write(path, header, rows):
    lines = [header, *(",".join(map(str, row)) for row in rows), ""]
    path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    return path


def infected_phone(folder):
    """A clue every 20 s, every other one malicious, and a sample every 5 s in no order.

    Moriarty's `rss` is 900 in the sample just after a malicious clue, and else 100.
    """
    rng = np.random.default_rng(0)
    kinds = ["benign", "malicious"] * 20
    clues = [
        ("ann", START + 20_000 * n - 1_000, "sent(a,b);1", "Act", kind, kind, "1.0", n)
        for n, kind in enumerate(kinds)
    ]
    apps, phone = [], []
    for tick in rng.permutation(160):
        time, rss = START + 5_000 * tick, 900 if tick % 8 == 4 else 100
        apps += [
            ("ann", time, "Moriarty", rss, "S", "NULL", "2.2"),
            ("ann", time - 1_000, "Mail", 5, "S", "NULL", "2.2"),
            ("bob", time - 1_000, "Moriarty", 7, "S", "NULL", "2.2"),
        ]
        phone.append(("ann", time, "2.2", rng.random(), tick, "Li-ion"))
    apps_header = "UserId,UUID,ApplicationName,rss,state,nice,sherlock_version"
    phone_header = "Userid,UUID,Version,Total_CPU,ctxt,Battery_technology"
    return (
        write(folder / "Moriarty.csv", LOG_HEADER, clues),
        write(folder / "Applications.csv", apps_header, apps),
        write(folder / "T4.csv", phone_header, phone),
    )


def routine(centres, count, seed):
    """Observations, (count, 3), that stay 40 at a time around each centre in turn."""
    stays = np.arange(count) // 40 % len(centres)
    return np.array(centres, float)[stays] + np.random.default_rng(seed).uniform(-1, 1, (count, 3))


def t2(path, people):
    """Write each person's observations as the x axes of a T2 table, newest first."""
    statistics = (
        "AccelerometerStat_{}_MEAN",
        "GyroscopeStat_{}_MEAN",
        "AccelerometerStat_{}_FIRST_IDX_FFT",
        "AccelerometerStat_{}_FIRST_VAL_FFT",
    )
    names = [name.format(axis) for axis in "xyz" for name in statistics]
    rows = [
        (user, START + 15_000 * n, a, g, harmonic, harmonic, *[0] * 8)
        for user, observations in people.items()
        for n, (a, g, harmonic) in enumerate(observations)
    ]
    return write(path, ",".join(["UserID", "UUID", *names]), reversed(rows))
