"""The detections of a generated clip, in which people cross, cover each other and pass behind a pillar."""

import numpy as np

from glinfer.tasks import Objects

_PILLAR = 620, 680


def crowd(seed, people, frames=150):
    """For each frame, rows of a noisy box, a score that falls as it is covered, and who it is: -1 for a false one."""
    random = np.random.default_rng(seed)
    size = random.uniform(30, 70, (people, 1)) * [1, 2.2]
    place, speed = random.uniform([100, 200], [1180, 520], (people, 2)), random.normal(0, [4, 1], (people, 2))
    for _ in range(frames):
        speed += random.normal(0, 0.12, (people, 2)) - 0.15 * (1.0 * (place > [1220, 620]) - (place < [60, 100]))
        place += speed
        start, end = place - size / 2, place + size / 2
        shared = np.clip(np.minimum(end[:, None], end) - np.maximum(start[:, None], start), 0, None).prod(-1)
        behind_others = np.tril(shared, -1).max(1) / size.prod(1)
        behind_pillar = (np.minimum(end[:, 0], _PILLAR[1]) - np.maximum(start[:, 0], _PILLAR[0])) / size[:, 0]
        scores = np.clip(0.9 * (1 - np.maximum(behind_others, behind_pillar)) + random.normal(0, 0.05, people), 0, 1)
        is_seen = (scores > 0.1) & (random.random(people) > 0.03)
        boxes = np.hstack([start, end]) + random.normal(0, 0.03, (people, 4)) * np.tile(size, 2)
        count = random.poisson(0.5)
        corner = random.uniform(0, [1280, 720], (count, 2))
        false = corner, corner + random.uniform(30, 100, (count, 2)), random.uniform(0.1, 0.6, count), -np.ones(count)
        rows = np.vstack([np.column_stack([boxes, scores, np.arange(people)])[is_seen], np.column_stack(false)])
        yield rows[np.argsort(-rows[:, 4])].astype(np.float32)


def tracked(tracker, clip, capacity=48):
    """Pairs of who a detection is and the id that it got. The first goes through the tracker as the class."""
    tracker.reset()
    for rows in clip:
        table = np.pad(rows, [(0, capacity - len(rows)), (0, 0)])
        found = tracker.update(Objects(table[:, :4], table[:, 4], table[:, 5].astype(np.int32), len(rows)))
        yield from zip(found.classes[: found.count], found.ids[: found.count], strict=True)


def switches_and_matches(pairs):
    """How often a person's id differs from the last that they had, and how often they had one."""
    last, switches, matches = {}, 0, 0
    for person, number in pairs:
        if person >= 0:
            switches, matches = switches + int(last.get(person, number) != number), matches + 1
            last[person] = number
    return switches, matches
