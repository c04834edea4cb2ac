"""`docs serve`."""

import webbrowser
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from strate.commands.options import Arguments, ServeOptions, read_options
from strate.commands.outcome import Outcome
from strate.errors import StrateError
from strate.messages import Log
from strate.project.workspace import RootProject

# The target folder also has rejected rows and the arguments of runs.
_SERVED = ("/index.html", "/static_index.html", "/manifest.json", "/catalog.json")


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, *request: Any, directory: str, host: str) -> None:
        self._host = host
        super().__init__(*request, directory=directory)

    def send_head(self) -> BinaryIO | None:
        name, address = self.headers.get("Host", "").partition(":")[0].lower(), self.connection.getsockname()[0]
        # The base class would list the folder for "/" if the page is gone.
        self.path = "/index.html" if (path := urlsplit(self.path).path) == "/" else path
        # Another site can give its own name a loopback address, and would then be let in by the browser.
        if ip_address(address).is_loopback and name not in ("localhost", address, self._host.lower()):
            self.send_error(HTTPStatus.FORBIDDEN, "Open it as localhost")
        elif self.path not in _SERVED:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            return super().send_head()
        return None

    def log_message(self, *_: Any) -> None:
        pass


def serve(arguments: Arguments, log: Log, root_project: RootProject) -> Outcome:
    options, folder = read_options(ServeOptions, arguments), root_project.target_path
    if not (folder / "index.html").is_file():
        raise StrateError(f"{folder} has no site.", hint="Run `strate docs generate` first.")
    shown_host = "localhost" if options.host in ("", "0.0.0.0") else options.host
    handler = partial(_Handler, directory=str(folder), host=shown_host)
    try:
        server = ThreadingHTTPServer((options.host, options.port), handler)
    except OSError as error:
        cause = f"Port {options.port} of {options.host} cannot be used: {error.strerror}."
        raise StrateError(cause, hint="Pass another --port or --host.") from None
    with server, suppress(KeyboardInterrupt):
        address = f"http://{shown_host}:{server.server_port}/"
        log.info(f"Serving the site at {address} until you press Ctrl-C.")
        if options.browser:
            webbrowser.open(address)
        server.serve_forever()
    return Outcome()
