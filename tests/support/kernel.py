"""A real IPython kernel, driven as a notebook drives it."""

import os
from contextlib import contextmanager
from dataclasses import dataclass, field

from jupyter_client.manager import start_new_kernel

from jupyter_addebug.report.stored import MIME_TYPE

PATIENCE = 180


@dataclass
class Outcome:
    # Every display and every update of one, in order.
    bundles: list = field(default_factory=list)
    display_ids: set = field(default_factory=set)
    printed: str = ""
    error: dict | None = None

    @property
    def report(self):
        assert self.bundles, self.error
        return self.bundles[-1][MIME_TYPE]


class Kernel:
    def __init__(self, manager, client, folder):
        self.manager, self.client, self.folder = manager, client, folder

    def run(self, code, cell_id=None, on_display=lambda bundle: None):
        content = {"code": code, "silent": False, "store_history": True, "stop_on_error": False}
        request = self.client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        self.client.shell_channel.send(request)
        outcome = Outcome()
        while True:
            message = self.client.get_iopub_msg(timeout=PATIENCE)
            content = message["content"]
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if content.get("execution_state") == "idle":
                self.client.get_shell_msg(timeout=PATIENCE)
                return outcome
            if message["msg_type"] in ("display_data", "update_display_data", "execute_result"):
                outcome.bundles.append(content["data"])
                outcome.display_ids.add(content.get("transient", {}).get("display_id"))
                on_display(content["data"])
            outcome.printed += content.get("text", "")
            outcome.error = content if message["msg_type"] == "error" else outcome.error

    def value(self, expression):
        return self.run(f"print({expression})").printed.strip()


@contextmanager
def running_kernel(folder):
    environment = os.environ | {"IPYTHONDIR": str(folder / "ipython")}
    manager, client = start_new_kernel(startup_timeout=PATIENCE, cwd=str(folder), env=environment)
    try:
        yield Kernel(manager, client, folder)
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
