"""Asks an OAuth server for an access token, where a vendor's client does not do that itself."""

import json
from collections.abc import Mapping
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import Request, urlopen

from strate.backends.client import Fault, WarehouseError


def request_token(url: str, form: Mapping[str, str] | str, authorization: str | None = None) -> str:
    """Errors leave out the request and the answer, which may hold secrets."""
    body = form if isinstance(form, str) else urlencode(form)
    request = Request(url, body.encode(), {"Authorization": authorization} if authorization else {})
    host = urlsplit(url).hostname
    try:
        with urlopen(request, timeout=30) as response:
            return str(json.load(response)["access_token"])
    except HTTPError as error:
        fault = Fault.TRANSIENT if error.code == 429 or error.code >= 500 else Fault.DENIED
        hint = "Check the client id, the secret and the token in the profile."
        raise WarehouseError(f"{host} gave no access token (HTTP {error.code}).", fault, hint=hint) from None
    except OSError as error:
        raise WarehouseError(f"Cannot reach {host} for an access token: {error}", Fault.TRANSIENT) from None
    except (KeyError, TypeError, ValueError):
        raise WarehouseError(f"The answer of {host} holds no access token.") from None
