"""The operator of a rehearsal, who does in the emulation what commissioning asks for."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from asobi.hardware.commissioning.checks import LET_GO_OF_KEY, PRESS_STOP_KEY
from asobi.hardware.devices.interface import Fault
from asobi.hardware.safety.operators import Nobody

Script = Mapping[str, Callable[[], Any]]
"""By the words that a request starts with: what the operator does, or the answer that they give."""


class ScriptedOperator(Nobody):
    """It hears only the words that a person would, and agrees to any request that its script lacks.

    It prints the dialogue, so that the user sees what the real robot will ask of them.
    """

    def __init__(self, script: Script | None = None) -> None:
        self._stop_key = False
        self._holds_run_key = True
        keys = {PRESS_STOP_KEY: self._press_stop_key, LET_GO_OF_KEY: self._let_go}
        self._script = {**keys, **(script or {})}

    def confirm(self, request: str) -> None:
        print(request, file=sys.stderr)
        self._holds_run_key = True
        self._follow(request)

    def announce(self, text: str) -> None:
        print(text, file=sys.stderr)
        self._follow(text)

    def permits(self) -> bool:
        if self._stop_key:
            self._stop_key = False
            raise Fault("operator", "pressed the stop key")
        return self._holds_run_key

    def measure(self, request: str) -> float:
        answer = round(self._follow(request))
        print(request, answer, file=sys.stderr)
        return float(answer)

    def agrees(self, question: str) -> bool:
        answer = bool(self._follow(question))
        print(question, "yes" if answer else "no", file=sys.stderr)
        return answer

    def _follow(self, request: str) -> Any:
        return next((act() for words, act in self._script.items() if request.startswith(words)), None)

    def _press_stop_key(self) -> None:
        self._stop_key = True

    def _let_go(self) -> None:
        self._holds_run_key = False
