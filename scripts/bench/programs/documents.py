"""Texts, pages and files to give the programs. Making them needs no model."""

import base64
import csv
import gzip
import io
import json
import random
import textwrap
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

SENTENCES = [
    "The ferry leaves the north pier at seven, unless the fog has not lifted by then.",
    "Please bring the signed contract to our office before Friday.",
    "A good loaf needs only flour, water, salt and a great deal of patience.",
    "Sales rose in the third quarter, although the cost of shipping nearly doubled.",
    "She repaired the old clock with a spring that she had found in the attic.",
    "Heavy rain is expected in the mountains tonight.",
    "The library will be closed for two weeks while the roof is being replaced.",
    "How long does it take to walk from the station to the museum?",
    "Most of the village's apples are pressed for juice, and the rest are sold at the market.",
    "Turn the valve to the left until you hear the water running.",
    "Nobody knew who had left the piano in the middle of the field.",
    "The doctor asked him to rest, drink plenty of tea and come back in ten days.",
    "Our train was late again.",
    "Young owls leave the nest long before they have learned to fly.",
    "If the light on the front panel keeps blinking, unplug the printer and wait for a minute.",
    "The committee agreed to plant forty trees along the river next spring.",
]


def paragraph(rng: random.Random, longest: int) -> str:
    return " ".join(rng.sample(SENTENCES, rng.randint(1, longest)))


def page(rng: random.Random, width: int, height: int) -> Image.Image:
    image = Image.new("RGB", (width, height), "white")
    font = ImageFont.load_default(24)
    margin, leading = 60, 40
    lines = (line for _ in range(height // leading) for line in textwrap.wrap(paragraph(rng, 4), width // 14))
    for top, line in zip(range(margin, height - margin, leading), lines, strict=False):
        ImageDraw.Draw(image).text((margin, top), line, "black", font)
    return image


def write_pages(folder: Path, sizes: list[tuple[int, int]]) -> None:
    rng = random.Random(0)
    for number, size in enumerate(sizes):
        page(rng, *size).save(folder / f"{number}.png")


def orders(rng: random.Random) -> list[dict[str, object]]:
    return [
        {"id": number, "price": rng.randint(100, 9999) / 100, "note": rng.choice(SENTENCES)}
        for number in range(rng.randint(5, 80))
    ]


def table(rng: random.Random) -> bytes:
    rows, text = orders(rng), io.StringIO()
    csv.writer(text).writerows([rows[0].keys(), *(row.values() for row in rows)])
    return text.getvalue().encode()


def web_page(rng: random.Random) -> bytes:
    body = "".join(f"<p>{paragraph(rng, 5)}</p>\n" for _ in range(10))
    return (
        f"<!DOCTYPE html>\n<html>\n<head><title>Notes</title></head>\n<body>\n{body}</body>\n</html>".encode()
    )


def picture(kind: str, rng: random.Random) -> bytes:
    content = io.BytesIO()
    page(rng, 400, 240).save(content, kind)
    return content.getvalue()


def archive(rng: random.Random) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as members:
        members.writestr(zipfile.ZipInfo("orders.csv"), table(rng), zipfile.ZIP_DEFLATED)
    return content.getvalue()


def source_file(suffix: str, rng: random.Random) -> bytes:
    return rng.choice(sorted((Path(__file__).parents[3] / "samples").rglob(f"*{suffix}"))).read_bytes()


FILE_MAKERS: list[Callable[[random.Random], bytes]] = [
    lambda rng: paragraph(rng, 16).encode(),
    lambda rng: json.dumps(orders(rng), indent=2).encode(),
    lambda rng: gzip.compress(table(rng), mtime=0),
    lambda rng: base64.encodebytes(rng.randbytes(3000)),
    table,
    web_page,
    archive,
    *(partial(picture, kind) for kind in ["PNG", "JPEG", "GIF"]),
    *(partial(source_file, suffix) for suffix in [".py", ".cpp"]),
]


def write_files(folder: Path, of_each_kind: int) -> None:
    rng = random.Random(0)
    for number, make in enumerate(FILE_MAKERS * of_each_kind):
        (folder / f"{number:04}").write_bytes(make(rng))
