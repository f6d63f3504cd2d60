"""Speaks the SPARQL protocol. An answer is either whole or an error."""

import json
import os
import re
from contextlib import suppress
from importlib.metadata import version
from time import monotonic, sleep
from typing import Any, Self, TypeAlias
from urllib.parse import unquote, urljoin, urlsplit

import requests
from requests.auth import HTTPDigestAuth
from urllib3.exceptions import HTTPError, InvalidHeader, ReadTimeoutError
from urllib3.util import Retry

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._export.sparql import text as sparql
from kg_lnn.connectors._stores import public_address

Row: TypeAlias = dict[str, dict[str, Any]]  # terms by variable, as in SPARQL's JSON results

_ATTEMPTS = 5
_FIRST_PAUSE = 0.25  # seconds, doubled each time
_BUSY = (429, 502, 503, 504)
_CHUNK = 1 << 16
_REPOSITORY = "(/repositories/[^/]+)/?$"
_ERROR_FIELDS = ("code", "exception", "detailedMessage", "message", "error")
_RESULTS = "application/sparql-results+json"
# A gateway's "connection timeout" is not the query's fault.
_TIMED_OUT = re.compile(r"(query|operation).*(timed? ?out|time limit|too long)", re.IGNORECASE)
_PASSING = re.compile(r"(ConcurrentModification|InternalFailure|Throttling)Exception|deadlock", re.IGNORECASE)
_TOO_LARGE = re.compile(
    r"\b(SP030|SP031|SR353|SR319|SQ199)\b|too (large|long|big|many)|exceed|StackOverflow", re.IGNORECASE
)


class RefusedError(KgLnnError):
    """The server turned a request down. If it `is_too_large`, a smaller one may pass."""

    def __init__(self, message: str, status: int = 0, cause: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.is_too_large = status in (413, 414) or bool(_TOO_LARGE.search(cause))


class _PassingError(Exception):
    """A failure that the same request may get past."""

    def __init__(self, cause: str, pause: float | None = None) -> None:
        super().__init__(cause)
        self.pause = pause


class _Address:
    """A URL, and apart from it the credentials that go with it."""

    def __init__(self, url: str, inherited: "_Address | None" = None) -> None:
        self.name = public_address(url)
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            # Python's own message would quote a password that has a slash in it.
            raise KgLnnError(f"{self.name} is not a valid URL") from None
        self.parts = parts._replace(netloc=parts.netloc.rpartition("@")[2])
        self.user = unquote(parts.username or "") or os.environ.get("SPARQL_USERNAME", "")
        self.password = unquote(parts.password or "") or os.environ.get("SPARQL_PASSWORD", "")
        self.digest: HTTPDigestAuth | None = None  # once the server has refused Basic
        if inherited and inherited.parts[:2] == self.parts[:2] and not parts.username:
            self.user, self.password = inherited.user, inherited.password


class Client:
    def __init__(self, url: str, update_url: str | None, timeout: float) -> None:
        self._queries = _Address(url)
        # GraphDB and RDF4J would also answer with what they entail, from a job's facts too.
        self._parameters = {"infer": "false"} if re.search(_REPOSITORY, self._queries.parts.path) else {}
        path = re.sub("/query/?$", "/update", self._queries.parts.path)
        usual = self._queries.parts._replace(path=re.sub(_REPOSITORY, r"\1/statements", path))
        self._updates = _Address(update_url or usual.geturl(), self._queries)
        self.name, self._timeout = self._queries.name, timeout
        self._token = os.environ.get("SPARQL_TOKEN", "").strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise KgLnnError("SPARQL_TOKEN holds characters that a token cannot have")
        self._session = requests.Session()
        self._session.headers["User-Agent"] = (
            f"kg-lnn/{version('kg-lnn')} (rule learning for knowledge graphs)"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def select(self, query: str) -> list[Row]:
        """The server may have capped the rows, so compare them with a count."""
        rows: list[Row] = self._persistently(self._queries, {"query": query}, {"Accept": _RESULTS})
        return rows

    def update(self, text: str) -> None:
        """It may be sent more than once."""
        self._persistently(
            self._updates, text.encode(), {"Content-Type": "application/sparql-update; charset=utf-8"}
        )

    def drop(self, graphs: list[str]) -> None:
        if graphs:
            self.update(" ;\n".join(f"DROP SILENT GRAPH {sparql.iri(graph)}" for graph in graphs))

    def _persistently(self, address: _Address, body: dict[str, str] | bytes, headers: dict[str, str]) -> Any:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                answer = self._post(address, body, headers)
                return _rows(answer, address.name) if isinstance(body, dict) else None
            except _PassingError as failure:
                if attempt == _ATTEMPTS:
                    raise KgLnnError(f"{address.name} {failure}, {_ATTEMPTS} times in a row") from None
                if (failure.pause or 0) > self._timeout:
                    raise KgLnnError(
                        f"{address.name} {failure} and asks for a wait of {failure.pause:.0f} s, "
                        f"which is longer than {option('timeout')}"
                    ) from None
                sleep(_FIRST_PAUSE * 2 ** (attempt - 1) if failure.pause is None else failure.pause)

    def _post(self, address: _Address, body: dict[str, str] | bytes, headers: dict[str, str]) -> bytes:
        """Errors are raised `from None`, since those of `requests` quote the query string, tokens and all."""
        # As text, requests would send them in Latin-1.
        auth: Any = address.digest or (
            (address.user.encode(), address.password.encode()) if address.user else None
        )
        if self._token and not auth:
            headers = {**headers, "Authorization": f"Bearer {self._token}"}
        deadline, answer = monotonic() + self._timeout, bytearray()
        try:
            with self._session.post(
                address.parts.geturl(),
                body,
                params=self._parameters,
                headers=headers,
                auth=auth,
                timeout=self._timeout,
                stream=True,
                allow_redirects=False,
            ) as response:
                while chunk := response.raw.read1(_CHUNK, decode_content=True):
                    answer += chunk
                    if monotonic() > deadline:
                        raise requests.ReadTimeout
        except (requests.ReadTimeout, ReadTimeoutError):
            raise KgLnnError(
                f"{address.name} gave no whole answer in {self._timeout:g} s; give a longer {option('timeout')}"
            ) from None
        except HTTPError:
            raise _PassingError("broke off its answer") from None
        except requests.RequestException as error:
            if isinstance(_root_cause(error), ConnectionResetError | BrokenPipeError):
                raise _PassingError("closed the connection") from None
            raise KgLnnError(f"cannot reach {address.name}: {_described(_root_cause(error))}") from None
        # Virtuoso answers a Basic login without saying that it wants Digest.
        if response.status_code == 401 and address.user and not address.digest:
            address.digest = HTTPDigestAuth(address.user, address.password)
            return self._post(address, body, headers)
        self._check_status(address, response, answer)
        return bytes(answer)

    def _check_status(self, address: _Address, response: requests.Response, answer: bytearray) -> None:
        status = f"HTTP {response.status_code}"
        cause = self._cause(address, answer) if response.status_code >= 300 else ""
        # RDF4J may give no cause, and only keep the type of the answer that it had begun.
        had_begun = not answer and _RESULTS in response.headers.get("Content-Type", "")
        if response.status_code in (429, 503) and (had_begun or _TIMED_OUT.search(cause)):
            raise KgLnnError(f"{address.name} ran out of time ({status}){cause and ': '}{cause}")
        if response.status_code in _BUSY or _PASSING.search(cause):
            raise _PassingError(
                f"is busy ({status}{cause and ': '}{cause})", _pause(response.headers.get("Retry-After"))
            )
        if response.status_code in (401, 403):
            raise KgLnnError(
                f"{address.name} refused access ({status}); check SPARQL_USERNAME and SPARQL_PASSWORD, or SPARQL_TOKEN"
            )
        if response.is_redirect:
            target = public_address(urljoin(address.name, response.headers["Location"]))
            raise KgLnnError(f"{address.name} redirects to {target}; give that URL instead")
        # Virtuoso's two ways of saying that it ran out of time and sent what it had, counts included.
        if response.status_code == 206 or response.headers.get("X-SQL-State") == "S1TAT":
            raise KgLnnError(f"{address.name} ran out of time and cut its answer short")
        if response.status_code >= 300:
            is_misplaced = address is self._updates and response.status_code < 500
            hint = f"; if it takes updates elsewhere, give {option('update_url')}" * is_misplaced
            # RDF4J's time limit can also strike as an error of evaluation.
            hint += ": it stopped the query without a cause, perhaps for lack of time" * had_begun
            raise RefusedError(
                f"{address.name} answered {status}{cause and ': '}{cause}{hint}", response.status_code, cause
            )

    def _cause(self, address: _Address, answer: bytearray) -> str:
        """The server's own words, in one line. QLever and Neptune send theirs as JSON."""
        text = answer[:_CHUNK].decode(errors="replace").strip()
        with suppress(ValueError, AttributeError):
            fields = json.loads(answer)
            text = ": ".join(" ".join(str(fields[key]).split()) for key in _ERROR_FIELDS if fields.get(key))
        text = text.partition("\n")[0]
        for secret in filter(None, (address.password, self._token, address.parts.query)):
            text = text.replace(secret, "…")
        return "" if text.startswith("<") else "".join(filter(str.isprintable, text[:200]))


def _rows(answer: bytes, name: str) -> list[Row]:
    try:
        rows: list[Row] = json.loads(answer)["results"]["bindings"]
        if all("type" in term and "value" in term for row in rows for term in row.values()):
            return rows
    except ValueError:
        if answer.lstrip().startswith(b"{"):
            raise _PassingError("cut its answer short") from None
    except (KeyError, TypeError, AttributeError):
        pass
    raise KgLnnError(f"{name} did not answer with SPARQL results in JSON; is it a SPARQL endpoint?")


def _pause(retry_after: str | None) -> float | None:
    try:
        return None if retry_after is None else Retry().parse_retry_after(retry_after)
    except InvalidHeader:
        return None


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


def _described(error: BaseException) -> str:
    return getattr(error, "strerror", None) or type(error).__name__
