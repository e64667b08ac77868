"""The secrets of the configured tokens, of which only hashes are kept."""

import asyncio
import hashlib
import logging
import os
import secrets
from collections.abc import Mapping
from pathlib import Path

from spillway.config import ConfigError, Token

SHORTEST_SOUND_SECRET = 16

_log = logging.getLogger(__name__)


class Keyring:
    """Raises `ConfigError` if a token cannot be read at the start."""

    def __init__(self, tokens: Mapping[str, Token]) -> None:
        self._tokens = tokens
        self._blinding = secrets.token_bytes(32)
        self._owners, self._problems = self._read()
        if self._problems:
            raise ConfigError(self._problems[0])
        for name, token in tokens.items():
            if any(len(secret) < SHORTEST_SOUND_SECRET for secret in _secrets(token)[0]):
                _log.warning("The token %s has a short secret. Make one with: openssl rand -hex 32", name)

    def owner(self, secret: str) -> str | None:
        return self._owners.get(self._blinded(_sha256(secret))) if secret else None

    async def reload(self) -> None:
        """A secret that can no longer be read is revoked, and the others stand."""
        self._owners, problems = await asyncio.to_thread(self._read)
        for problem in set(problems) - set(self._problems):
            _log.warning(problem)
        self._problems = problems

    def _read(self) -> tuple[dict[bytes, str | None], list[str]]:
        owners: dict[bytes, str | None] = {}
        problems = []
        for name, token in self._tokens.items():
            found, unread = _secrets(token)
            problems += [f"The token {name} cannot be read: {cause}" for cause in unread]
            for key in map(self._blinded, {*map(_sha256, found), *map(bytes.fromhex, token.sha256)}):
                if owners.get(key):
                    problems.append(f"The tokens {owners[key]} and {name} share a secret. Give each its own.")
                owners[key] = None if key in owners else name
        return owners, problems

    def _blinded(self, digest: bytes) -> bytes:
        # What is compared is a hash under a key that no caller knows, so its timing tells them nothing.
        return hashlib.blake2s(digest, key=self._blinding).digest()


def _secrets(token: Token) -> tuple[list[str], list[str]]:
    """The secrets, and what is wrong with each source that gave none."""
    sources = {f"the variable {name}": os.environ.get(name, "") for name in token.env}
    found, unread = [], []
    for path in token.files:
        try:
            sources[path] = Path(path).expanduser().read_text("utf-8-sig", errors="replace")
        except OSError as error:
            unread.append(f"{path}: {error.strerror}")
    for source, text in sources.items():
        lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
        if not lines:
            unread.append(f"{source} holds no secret")
        elif not all(line.isascii() and line.isprintable() for line in lines):
            unread.append(f"{source} holds something other than printable ASCII")
        else:
            found += lines
    return found, unread


def _sha256(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="surrogateescape")).digest()
