"""Requests to a JSON-RPC node. Its URL may hold a credential, so no error shows it."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, cast
from urllib.parse import unquote, urlsplit

import requests
from web3 import HTTPProvider, Web3
from web3.eth import Eth
from web3.exceptions import BlockNotFound, TransactionNotFound, Web3Exception
from web3.middleware import ExtraDataToPOAMiddleware
from web3.types import RPCEndpoint, RPCResponse

from fedauth.errors import InputError, LedgerError
from fedauth.ledger.chain import RevertError, TooLargeError

LONGEST_PAUSE = 2.0  # seconds between attempts
_QUIET = 3.0  # seconds of waiting that go unreported
_RUNS_CODE = ("eth_call", "eth_estimateGas")
_LIMIT_CODES = (429, -32005, -32016, -32029)
_RATE = re.compile(r"(?i)\brate\b|ratelimit|too many requests|per second|compute units|capacity")
_SIZE = re.compile(r"(?i)range|results|blocks|logs|size")
_TOO_LARGE = re.compile(r"(?i)out.?of.?gas|gas required exceeds|gas limit|oversized|too large")
_OLD_FORK = re.compile(r"(?i)invalid.?opcode|NotActivated")


class NoReplyError(LedgerError):
    """The node gave no usable reply. It may still have acted on the request."""


class RateLimitError(NoReplyError):
    """The node wants fewer requests."""


class RefusalError(LedgerError):
    """The node understood a request and turned it down."""


class Node:
    """One node, asked through web3 until it answers or `patience` seconds have passed."""

    def __init__(self, url: str, timeout: float, patience: float) -> None:
        self.patience = patience
        self._provider = _Provider(url, timeout)
        # None of the default middleware, which looks names up and makes requests of its own.
        self._eth = Web3(self._provider, middleware=[ExtraDataToPOAMiddleware]).eth

    def ask[Answer](self, question: Callable[[Eth], Answer], *, hasty: bool = False) -> Answer:
        """Put a question to the node. If `hasty`, only a rate limit is waited out."""
        report = time.monotonic() + _QUIET
        for tries, _ in enumerate(attempts(self.patience)):
            try:
                return question(self._eth)
            except NoReplyError as error:
                failure = error
            except (
                Web3Exception,
                ArithmeticError,
                AttributeError,
                LookupError,
                TypeError,
                ValueError,
            ):
                failure = NoReplyError(
                    f"the RPC node's answer to {self._provider.method} is empty or malformed"
                )
            if hasty and tries and not isinstance(failure, RateLimitError):
                break
            if time.monotonic() > report:
                logging.getLogger(__name__).warning("%s; trying for %g s", failure, self.patience)
                report = float("inf")
        raise failure

    def find[Answer](self, question: Callable[[Eth], Answer]) -> Answer | None:
        """Ask for a block, transaction or receipt that the node may not have."""

        def asking(eth: Eth) -> Answer | None:
            try:
                return question(eth)
            except BlockNotFound, TransactionNotFound:
                return None

        return self.ask(asking)

    def close(self) -> None:
        self._provider.session.close()


def attempts(seconds: float) -> Iterator[None]:
    """Yield at once, and then at growing intervals until `seconds` have passed."""
    end, pause = time.monotonic() + seconds, 0.005
    yield
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(2 * pause, LONGEST_PAUSE)
        yield


class _Provider(HTTPProvider):
    """Sorts each failure by what can be done about it, whichever kind of node words it."""

    def __init__(self, url: str, timeout: float) -> None:
        try:
            parts = urlsplit(url)
        except ValueError:
            raise InputError("the RPC URL is malformed") from None
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError("the RPC URL must start with http:// or https://, and name a host")
        # A node may echo any one piece: a user name, a subdomain, a folder or a query's value.
        pieces = {*re.split("[/:@.?&=]", url), *re.split("[/:@.?&=]", unquote(url))}
        self._private = sorted((p for p in {url, *pieces} if len(p) > 3), key=len, reverse=True)
        self.session, self.method = requests.Session(), ""
        super().__init__(
            url, {"timeout": timeout}, self.session, exception_retry_configuration=None
        )
        self.global_ccip_read_enabled = False

    def make_request(self, method: RPCEndpoint, params: Any) -> RPCResponse:
        self.method = method
        match self._post(method, params):
            case {"error": {"message": str(message)}} if re.search("index.*progress", message):
                result = None  # geth's way to say that it has not found a transaction yet
            case {"error": {"message": str()} as error}:
                raise self._sorted(method, error)
            case {"result": result}:
                pass
            case _:
                raise NoReplyError(f"the reply to {method} is not JSON-RPC; check the URL")
        return {"jsonrpc": "2.0", "id": 0, "result": result}

    def _post(self, method: RPCEndpoint, params: Any) -> Any:
        try:
            return super().make_request(method, params)
        except requests.HTTPError as error:
            status = cast(requests.Response, error.response).status_code
            kinds = {408: NoReplyError, 413: TooLargeError, 429: RateLimitError}
            kind = kinds.get(status, NoReplyError if status >= 500 else RefusalError)
            raise kind(f"the RPC node answered {method} with HTTP status {status}") from None
        except requests.RequestException as error:
            raise NoReplyError(
                f"the RPC node did not answer {method} ({type(error).__name__}); "
                "check the URL, and that the node is running"
            ) from None
        except ValueError:
            return None

    def _sorted(self, method: str, error: Any) -> LedgerError:
        message = shown = " ".join(error["message"].split())
        for part in self._private:
            shown = shown.replace(part, "…")
        shown = f"the RPC node refused {method}: {shown}"
        if method in _RUNS_CODE and _OLD_FORK.search(message):
            return LedgerError(f"{shown}; the contract needs a chain with the Shanghai fork")
        if method in _RUNS_CODE and (reason := _revert_data(error.get("data"))):
            return RevertError(reason)
        if _RATE.search(message) or (
            error.get("code") in _LIMIT_CODES and not _SIZE.search(message)
        ):
            return RateLimitError(shown)
        if _TOO_LARGE.search(message):
            return TooLargeError(shown)
        if method in _RUNS_CODE and "revert" in message.lower():
            return RevertError(b"")
        return RefusalError(shown)


def _revert_data(data: object) -> bytes | None:
    match data:
        case str(text) | {"data": str(text)} | {"result": str(text)}:
            if found := re.fullmatch("(?:Reverted )?0x((?:[0-9a-fA-F]{2})*)", text):
                return bytes.fromhex(found[1])
    return None
