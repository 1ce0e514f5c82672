"""Prints each task's outcome and the module's own account of it, and nothing else."""

import textwrap
from typing import Any

from ansible.plugins.callback import CallbackBase

WIDTH = 100
INDENT = " " * 4


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "brief"

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        print(task.get_name(), flush=True)

    def v2_runner_on_ok(self, result: Any) -> None:
        self._report("changed" if result.is_changed() else "ok", result.result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._report("FAILED", result.result)

    def v2_runner_on_skipped(self, result: Any) -> None:
        print(f"{INDENT}skipped\n", flush=True)

    def _report(self, outcome: str, result: dict[str, Any]) -> None:
        lines = [f"{outcome} in {result.get('elapsed', 0):.1f} s: {result.get('msg')}"]
        lines += [f"refused {refusal['csr']}: {refusal['reason']}" for refusal in result.get("refused", [])]
        for line in lines:
            print(textwrap.fill(line, WIDTH, initial_indent=INDENT, subsequent_indent=INDENT))
        print(flush=True)
