"""Writes made-up weather readings into a folder, one gzip file for each station.

A record has fixed-width fields:

    columns  0-5   station
             6-13  date, YYYYMMDD
            14-17  time, HHMM
            18-22  tenths of a degree Celsius, signed; +9999 when missing
            23     quality: 1 is good, 3 is a faulty sensor
"""

import gzip
import math
import random
import sys
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path


def readings(station: int) -> Iterator[str]:
    chance = random.Random(station)
    mean = chance.uniform(20, 160)
    for days in range(3653):
        day = date(2000, 1, 1) + timedelta(days)
        for hour, warmth in (3, -40), (15, 40):
            season = -130 * math.cos(2 * math.pi * days / 365.25)
            tenths, quality = round(chance.gauss(mean + season + warmth, 35)), 1
            if chance.random() < 0.01:
                tenths, quality = chance.choice([(9999, 1), (tenths + 500, 3)])
            yield f"{station:06}{day:%Y%m%d}{hour:02}00{tenths:+05}{quality}\n"


if len(sys.argv) != 2:
    sys.exit("usage: generate.py FOLDER")
folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for station in range(10_010, 10_050, 10):
    with gzip.open(folder / f"{station:06}.gz", "wt") as file:
        file.writelines(readings(station))
