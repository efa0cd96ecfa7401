"""What would have happened to one subject under the other of two treatments."""

from ctplan.bounds._apid import APID
from ctplan.bounds._bgm import BGM
from ctplan.bounds._exact import LevelSet

__all__ = ["APID", "BGM", "LevelSet"]
