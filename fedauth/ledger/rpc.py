"""Requests to a JSON-RPC node. Its URL may hold a credential, so no error shows it."""

import re
import time
from functools import cache
from typing import Any, cast
from urllib.parse import unquote, urlsplit

import requests
from pydantic import TypeAdapter, ValidationError
from web3 import HTTPProvider
from web3.types import RPCEndpoint

from fedauth.errors import InputError, LedgerError
from fedauth.ledger.chain import RevertError
from fedauth.ledger.replies import Quantity

RETRY_PAUSES = (0.1, 0.5, 2.0)  # seconds
_RUNS_CODE = ("eth_call", "eth_estimateGas")
_adapter = cache(TypeAdapter)


class NoReplyError(LedgerError):
    """The node gave no usable reply. It may still have acted on the request."""


class RefusalError(LedgerError):
    """The node understood a request and turned it down."""


class Node:
    """One node, asked directly: no middleware parses its headers or follows off-chain lookups."""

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
        self._session = requests.Session()
        self._provider = HTTPProvider(
            url, {"timeout": timeout}, self._session, exception_retry_configuration=None
        )

    def ask(self, kind: Any, method: str, *parameters: Any) -> Any:
        """Return a request's result as a `kind`, asking again if the reply is lost or unusable."""
        for pause in RETRY_PAUSES:
            try:
                return self._ask_once(kind, method, parameters)
            except NoReplyError:
                time.sleep(pause)
        return self._ask_once(kind, method, parameters)

    def number(self, method: str, *parameters: Any) -> int:
        return int(self.ask(Quantity, method, *parameters))

    def close(self) -> None:
        self._session.close()

    def _ask_once(self, kind: Any, method: str, parameters: tuple[Any, ...]) -> Any:
        try:
            return _adapter(kind).validate_python(self._result(method, parameters))
        except ValidationError:
            raise NoReplyError(f"the RPC node's answer to {method} is empty or malformed") from None

    def _result(self, method: str, parameters: tuple[Any, ...]) -> Any:
        try:
            reply: Any = self._provider.make_request(RPCEndpoint(method), list(parameters))
        except requests.HTTPError as error:
            status = cast(requests.Response, error.response).status_code
            kind = NoReplyError if status == 429 or status >= 500 else RefusalError
            raise kind(f"the RPC node answered {method} with HTTP status {status}") from None
        except requests.RequestException as error:
            raise NoReplyError(
                f"the RPC node did not answer {method} ({type(error).__name__}); "
                "check the URL, and that the node is running"
            ) from None
        except ValueError:
            reply = None
        match reply:
            case {"error": {"data": str(data) | {"data": str(data)}}} if method in _RUNS_CODE and (
                reason := re.fullmatch("(?:Reverted )?0x((?:[0-9a-fA-F]{2})*)", data)
            ):
                raise RevertError(bytes.fromhex(reason[1]))
            case {"error": {"message": str(message)}} if re.search("index.*progress", message):
                return None  # geth's way to say that it has not found a transaction yet
            case {"error": {"message": str(message)}}:
                for part in self._private:
                    message = message.replace(part, "…")
                raise RefusalError(f"the RPC node refused {method}: {' '.join(message.split())}")
            case {"result": result}:
                return result
        raise NoReplyError(f"the reply to {method} is not JSON-RPC; check the URL")
