"""Requests to a JSON-RPC node. Its URL may hold a credential, so no error shows it."""

import time
from typing import Any, cast
from urllib.parse import urlsplit

import requests
from web3 import HTTPProvider
from web3.types import RPCEndpoint

from fedauth.errors import InputError, LedgerError
from fedauth.ledger.chain import RevertError

RETRY_PAUSES = (0.1, 0.5, 2.0)  # seconds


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
        private = [url, parts.password, parts.query, *parts.path.split("/")]
        self._private = [part for part in private if part and len(part) > 3]
        self._session = requests.Session()
        self._provider = HTTPProvider(
            url, {"timeout": timeout}, self._session, exception_retry_configuration=None
        )

    def ask(self, method: str, *parameters: Any) -> Any:
        """Return a request's result, asking again when the reply is lost."""
        for pause in RETRY_PAUSES:
            try:
                return self._ask_once(method, parameters)
            except NoReplyError:
                time.sleep(pause)
        return self._ask_once(method, parameters)

    def number(self, method: str, *parameters: Any) -> int:
        return int(self.ask(method, *parameters), 16)

    def close(self) -> None:
        self._session.close()

    def _ask_once(self, method: str, parameters: tuple[Any, ...]) -> Any:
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
            case {"error": {"data": str(data)}} if data.startswith("0x"):
                raise RevertError(bytes.fromhex(data[2:]))
            case {"error": {"message": str(message)}}:
                for part in self._private:
                    message = message.replace(part, "…")
                raise RefusalError(f"the RPC node refused {method}: {' '.join(message.split())}")
            case {"result": result}:
                return result
        raise NoReplyError(f"the reply to {method} is not JSON-RPC; check the URL")
