"""Where the service reports that a job has ended."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Webhook:
    """A URL on a host that the service allows, and the secret (`whsec_…`) with which calls to it are signed."""

    url: str
    secret: str = field(repr=False)

    def headers(self) -> dict[str, str]:
        return {"Webhook-Url": self.url, "Webhook-Secret": self.secret}
