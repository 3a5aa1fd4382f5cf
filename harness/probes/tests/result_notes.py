"""The notes that say which of the tests' values were compared, and which were not."""

from dataclasses import dataclass, field

from harness.core.text import counted, shortened
from harness.probes.tests.ids import without_parameters


@dataclass
class ResultTally:
    """What was compared, and what was not. The lists have the names of tests."""

    equal_value_count: int = 0
    roughly_compared: list[str] = field(default_factory=list)
    other_inputs: list[str] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)
    unpaired_functions: list[str] = field(default_factory=list)

    def as_notes(self) -> list[str]:
        notes = []
        if self.equal_value_count:
            values = counted(self.equal_value_count, "value")
            notes.append(f"No difference was found in {values} that your functions gave to your tests.")
        listings = {
            "Values that follow a framework's random numbers were compared only by shape and rough size, "
            "and --strict would measure their spread": self.roughly_compared,
            "Values were not compared where a test now gives your code other inputs": self.other_inputs,
            "Some values were left out, for their size or for lack of time": self.incomplete,
            "Not compared, as the tests call them only in the old code": self.unpaired_functions,
        }
        for words, names in listings.items():
            if names:
                notes.append(
                    f"{words}: {shortened(', '.join(dict.fromkeys(map(without_parameters, names))))}"
                )
        return notes
