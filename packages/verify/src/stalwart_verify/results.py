"""The answer to one question about a policy, and the questions that a policy's own rules suggest."""

from dataclasses import dataclass, field
from typing import Literal, NoReturn, TypeAlias, TypedDict

from stalwart_agents.errors import Location
from stalwart_verify.certificate import Certificate
from stalwart_verify.reproduction import Reproduction

#: UNSAT: it cannot happen. SAT: it can. STALL: we cannot tell. None: the question is void.
Status: TypeAlias = Literal["UNSAT", "SAT", "STALL"] | None
#: `fast` gives a verdict alone; `proof` adds its certificate; `patch` adds a repair for SAT, proved again.
Profile: TypeAlias = Literal["fast", "patch", "proof"]
PROFILES: tuple[Profile, ...] = ("fast", "patch", "proof")


@dataclass(frozen=True, kw_only=True)
class Verification:
    """Can `action` start while `variable` is falsy?"""

    action: str
    variable: str
    status: Status
    #: One sentence. For a STALL it names the line that we cannot decide; for a void verdict, the cause and the cure.
    reason: str
    #: Where the action starts (SAT), or what stalled.
    location: Location | None = None
    #: For SAT, the conversation in which it happens.
    witness: Reproduction | None = None
    #: For SAT or STALL, the repair in words, and the whole policy's text with it made. Given only if proved UNSAT.
    corrective_action: str | None = None
    patched_policy: str | None = field(default=None, repr=False)
    #: The evidence for `status`, about the policy as it was given: an invariant for UNSAT, a trace for SAT.
    certificate: Certificate | None = None
    #: The invariant that proves `patched_policy`.
    patched_certificate: Certificate | None = None
    #: What the answer takes for granted, in sentences.
    assumptions: tuple[str, ...] = ()

    def __bool__(self) -> NoReturn:
        # `if result:` would otherwise ship a policy that was shown unsafe.
        raise TypeError("a verification has four answers: read `result.status`")


class Property(TypedDict):
    """A question that one rule of a policy suggests. It is plain JSON, so a table of them can be kept in a file."""

    action: str
    variable: str
    #: The line of the rule or the guard that suggests it.
    line: int | None
    description: str
