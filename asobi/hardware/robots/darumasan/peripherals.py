"""The avatar with its voice, and the button, as the supervisor's parts."""

from typing import NamedTuple

from asobi.envs.darumasan.state import CHANT, SILENCE, WORDS
from asobi.hardware.devices.avatar import Avatar
from asobi.hardware.devices.interface import ButtonDevice
from asobi.hardware.devices.voice import Voice


class Show(NamedTuple):
    """A row of the record of this name."""

    looking: bool
    pointing: bool
    bearing: float
    says: int
    seconds: float


class Showing:
    """A `Part` whose command is a `Show`. With none the avatar is limp."""

    def __init__(self, avatar: Avatar, voice: Voice) -> None:
        self._avatar = avatar
        self._voice = voice
        self._said = SILENCE

    def read(self) -> None:
        self._avatar.read()

    def enable(self) -> None:
        self._avatar.enable()

    def act(self, command: Show | None, permitted: bool) -> None:
        if command and permitted:
            self._avatar.write(command.looking, command.pointing, command.bearing)
        else:
            self._avatar.relax()

    def speak(self, show: Show) -> None:
        """Never from a tick: words may go to a terminal, which can block."""
        if show.says != SILENCE:
            self._said = show.says
            self._voice.say(WORDS[show.says], show.seconds if show.says == CHANT else 0.0)

    def stop(self) -> None:
        self._avatar.stop()
        if self._said == CHANT:  # it keeps the players coming; a game's last words may finish
            self._voice.stop()


class Listening:
    """The button as a `Part`, so that it is missed at once if it is unplugged."""

    def __init__(self, button: ButtonDevice) -> None:
        self._button = button
        self._pressed = False

    def read(self) -> None:
        self._pressed |= self._button.read()

    def take_press(self) -> bool:
        pressed = self._pressed
        self._pressed = False
        return pressed

    def enable(self) -> None:
        pass

    def act(self, command: None, permitted: bool) -> None:
        pass

    def stop(self) -> None:
        pass
