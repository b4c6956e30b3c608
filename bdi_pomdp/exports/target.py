"""What is asked of an export to C++ or Java, beside the policy."""

import re
from pathlib import Path
from typing import NamedTuple

from bdi_pomdp.common.errors import Give, InputError
from bdi_pomdp.common.files import format_suffix

ADAPTER_SUFFIXES = {"behaviortree": ".hpp", "jason": ".java"}


class Target(NamedTuple):
    """The file, which names the namespace or class, and the options of `export`.

    `account` is the policy in the words of the model that it was compiled from, if that has any.
    """

    path: Path
    adapter: str | None = None
    features: tuple[str, ...] = ()
    package: str | None = None
    account: tuple[str, ...] = ()

    @property
    def stem(self) -> str:
        return re.sub(r"(?i)\.(hpp|java)(\.gz)?\Z", "", self.path.name)

    @property
    def has_heading(self) -> bool:
        return format_suffix(self.path) in (".hpp", ".java")

    def check(self) -> None:
        """Refuse an option that the file's format has no use for."""
        suffix = format_suffix(self.path)
        if self.adapter and suffix != (wanted := ADAPTER_SUFFIXES[self.adapter]):
            raise InputError(f"the adapter {self.adapter} is a {wanted} file, not {self.path}")
        if self.features and not self.adapter:
            cause = "features are what an adapter takes and logs"
            raise InputError(cause, remedies=[Give("adapter", "NAME")])
        if self.package is not None and suffix != ".java":
            raise InputError(f"only a .java file has a package, and {self.path} is none")
