"""The two hashes of a text. They decide splits and job keys, so they must never change."""

import re
import unicodedata

from xxhash import xxh3_64_intdigest

# Each pattern starts with a literal, which the search skips to, and only then looks behind it.
HANDLE = re.compile(r"@(?<![\w@]@)\w+")
LINK = re.compile(r"https?://\S+|www\.(?<!\wwww\.)\w\S*")


def normalized(text: str) -> str:
    """Return a text without Unicode form, case, spacing, handles and links, which copies vary."""
    text = unicodedata.normalize("NFKC", text).casefold()
    if "://" in text or "www." in text:
        text = LINK.sub("http", text)
    if "@" in text:
        text = HANDLE.sub("@user", text)
    return " ".join(text.split())


def text_hash(text: str) -> int:
    """Return the XXH3 (64 bits, seed 0) of the text in UTF-8."""
    return xxh3_64_intdigest(text.encode())


def text_key(text: str) -> int:
    return xxh3_64_intdigest(normalized(text).encode())
