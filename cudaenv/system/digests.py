"""A value's fingerprint. Locks and records have these, so the method must not change."""

import hashlib


def digest_of(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
