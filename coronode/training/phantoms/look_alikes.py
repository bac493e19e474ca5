"""Vessels that are not coronary arteries: veins, lung vessels, thoracic arteries and channels in the chambers."""

import numpy as np

from coronode.core.curves import unit
from coronode.core.geometry import Points
from coronode.training.phantoms.body import Body, spline_through
from coronode.training.phantoms.tree import Tree
from coronode.training.phantoms.tubes import Tubes

LUNG_VESSELS = 1500
HILA = np.array([(-48, 32, 18), (48, 42, 22)])


def cardiac_veins(rng: np.random.Generator, body: Body, arteries: Tree) -> Tubes:
    """They run beside the arteries, and cross and touch them. Values are shares of the veins' HU."""
    heart, ring = body.heart, body.heart.tricuspid
    size = rng.uniform(0.7, 1.35)

    def vein(course: Points, radii: list[float], clearance_mm: float) -> tuple[Points, Points, float]:
        points = body.route(body.pose.to_patient(course[0]), course[1:], clearance_mm, 0, rng.uniform(0.3, 1.2), 0.1)[
            ::2
        ]
        profile = np.interp(np.linspace(0, 1, len(points)), np.linspace(0, 1, len(radii)), radii)
        return points, profile * size, rng.uniform(0.8, 1.1)

    levels, angles = arteries.anterior_groove
    count = rng.integers(3, 6)
    aside = rng.choice([-9, 12, 16, 20]) + rng.normal(0, 3, count)
    great = np.vstack(
        [
            heart.on_lv(levels[:count], angles[:count] + aside, 3)[::-1],
            heart.on_lv([7, -4, -7, -8, -8, -8], [122, 150, 185, 220, 255, 285], rng.uniform(2, 7)),
        ]
    )
    pieces = [vein(great, [0.6, 1.3, 1.8, 2.2, 2.8, 4], 3.2)]
    mouth = body.pose.to_patient(ring.centre - 16 * ring.axis - 14 * ring.out - 8 * ring.up)
    pieces.append((np.linspace(pieces[0][0][-1], mouth, 24), np.full(24, 4.2 * size), pieces[0][2]))
    levels, angles = arteries.inferior_groove
    middle = heart.on_lv([*levels[5::-1], -7], [*angles[5::-1] + rng.choice([-9, 8]), 288])
    pieces.append(vein(middle, [0.7, rng.uniform(1.3, 2.1), 2.3], rng.uniform(1.8, 4)))
    for degrees in rng.uniform(150, 265, rng.integers(2, 5)):
        reach = np.array([1, 0.66, 0.33, -0.1]) * heart.lv_length * rng.uniform(0.45, 0.8)
        course = heart.on_lv(reach, degrees + np.linspace(rng.normal(0, 20), 0, 4), 3)
        pieces.append(vein(course, [0.5, rng.uniform(0.9, 1.5), rng.uniform(1.1, 2.1)], rng.uniform(1.3, 3)))
    for degrees in rng.uniform(50, 140, rng.integers(0, 3)):
        course = ring.at([degrees], 13) + np.outer([32, 15, 0, -8], ring.axis)
        pieces.append(vein(course, [0.4, 0.7, 0.9], 1.3))
    return Tubes.of(list(pieces))


def lung_vessels(rng: np.random.Generator, body: Body) -> Tubes:
    """They fan out from the hila, and some brush the heart. Values run from 0.6 to 1."""
    starts = rng.uniform((-130, -80, -90), (140, 120, 100), (LUNG_VESSELS, 3))
    starts = starts[body.fields.at("lung", starts) < 0]
    outward = starts - HILA[(starts[:, 0] > 0).astype(int)]
    radii = np.clip(62 / np.linalg.norm(outward, axis=1) * rng.lognormal(0, 0.4, len(starts)), 0.5, 3.2)
    steps = np.linspace(-1, 1, 44)[None, :, None]
    heading, bend = unit(unit(outward) + rng.normal(0, 0.4, starts.shape)), rng.normal(0, 0.15, starts.shape)
    points = starts[:, None] + (heading[:, None] * steps + bend[:, None] * steps**2) * 15 * radii[:, None, None] ** 0.6
    tapered = radii[:, None] * (1 - 0.25 * steps[..., 0])
    values = np.repeat(rng.uniform(0.6, 1, len(starts)), steps.size)
    clear = body.fields.at("lung", points.reshape(-1, 3)) < -0.5 * tapered.ravel()
    return Tubes(points.reshape(-1, 3)[clear], tapered.ravel()[clear], values[clear])


def thoracic_arteries(rng: np.random.Generator, body: Body) -> Tubes:
    """One each side of the sternum, just inside the chest wall."""
    pieces = []
    for side in (-1, 1):
        x = body.chest.midline + side * rng.uniform(22, 32)
        z, y = np.meshgrid(np.linspace(-110, 100, 12), np.arange(-124, 0, 0.5), indexing="ij")
        rays = np.stack([np.full_like(y, x) + rng.normal(0, 1, (12, 1)), y, z], axis=-1)
        wall = (body.fields.at("cage", rays) < 1).argmax(axis=1)
        pieces.append((spline_through(rays[np.arange(12), wall], 0.5), rng.uniform(0.9, 1.5), rng.uniform(0.8, 1)))
    return Tubes.of(list(pieces))


def trabecular_recesses(rng: np.random.Generator, body: Body) -> Tubes:
    """Channels of blood that run along the LV's lining, behind its trabeculae."""
    heart, count = body.heart, int(rng.integers(5, 60))
    steps = np.linspace(0, 1, 50)
    along = (rng.uniform(0.25, 0.8, (count, 1)) * heart.cavity_length + steps * rng.uniform(8, 22, (count, 1))).clip(
        max=heart.cavity_length
    )
    degrees = rng.uniform(60, 320, (count, 1)) + steps * rng.normal(0, 20, (count, 1))
    lining = heart.cavity_radius * np.sqrt(1 - ((along - heart.waist) / (heart.cavity_length + 1 - heart.waist)) ** 2)
    points = body.pose.to_patient(
        heart.about_lv(along, degrees, lining + np.sin(steps * np.pi) * rng.uniform(0.5, 2.5, (count, 1)))
    )
    radii = np.repeat(rng.uniform(0.4, 1.2, count), len(steps))
    return Tubes(points.reshape(-1, 3), radii, np.full(len(radii), 0.9))


def contrast_jets(rng: np.random.Generator, body: Body) -> Tubes:
    """Streams of contrast that has not yet mixed, from the superior vena cava through the right heart."""
    ring, pieces = body.heart.tricuspid, []
    for _ in range(rng.integers(0, 7)):
        course = np.array([(-35, 8, 15), (-36, 2, -22), ring.centre, ring.centre + 35 * ring.axis])
        points = spline_through(body.pose.to_patient(course + rng.normal(0, 9, course.shape)), 0.8)
        along = np.linspace(0, 1, len(points))
        radii = rng.uniform(1, 4) * np.exp(-(((along - rng.random()) / rng.uniform(0.15, 0.5)) ** 2))
        pieces.append((points, radii, rng.uniform(0.4, 1.3)))
    return Tubes.of(list(pieces))
