"""The operator of a rehearsal, who does to an emulated robot what commissioning asks for."""

import sys
from collections.abc import Callable, Mapping

from asobi.hardware.commissioning.checks import LET_GO_OF_KEY, PRESS_STOP_KEY
from asobi.hardware.devices.interface import Fault
from asobi.hardware.safety.operators import AutoOperator

Script = Mapping[str, Callable[[], float | None]]
"""By the words that a request starts with, a function that carries it out, or that returns the answer to it."""


class ScriptedOperator(AutoOperator):
    """An operator that follows a `Script`. It gets only the words that a person would, and confirms any other request.

    It prints the dialogue, so that the user sees what the real robot will ask of them.
    """

    def __init__(self, script: Script | None = None) -> None:
        self._stop_key_pressed = False
        self._holds_run_key = True
        key_script: Script = {PRESS_STOP_KEY: self._press_stop_key, LET_GO_OF_KEY: self._let_go}
        self._script = {**key_script, **(script or {})}

    def confirm(self, request: str) -> None:
        print(request, file=sys.stderr)
        self._holds_run_key = True
        self._follow_script(request)

    def announce(self, text: str) -> None:
        print(text, file=sys.stderr)
        self._follow_script(text)

    def permits(self) -> bool:
        if self._stop_key_pressed:
            self._stop_key_pressed = False
            raise Fault("operator", "pressed the stop key")
        return self._holds_run_key

    def measure(self, request: str) -> float:
        measured = self._follow_script(request)
        if measured is None:
            raise Fault("operator", f"the emulation's script has no answer to: {request}")
        answer = round(measured)
        print(request, answer, file=sys.stderr)
        return float(answer)

    def agrees(self, question: str) -> bool:
        answer = bool(self._follow_script(question))
        print(question, "yes" if answer else "no", file=sys.stderr)
        return answer

    def _follow_script(self, request: str) -> float | None:
        for first_words, respond in self._script.items():
            if request.startswith(first_words):
                return respond()
        return None

    def _press_stop_key(self) -> None:
        self._stop_key_pressed = True

    def _let_go(self) -> None:
        self._holds_run_key = False
