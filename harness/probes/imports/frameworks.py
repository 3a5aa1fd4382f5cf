"""The frameworks that have to import on the old side, or else nothing can be compared with it."""

from harness.comparison.code import SideCode
from harness.comparison.comparison import Comparison
from harness.core.facts import Facts

# Importing one of these imports a framework.
_FRONTS_OF_A_FRAMEWORK = ("keras", "tf_keras")


def slow_modules(facts: Facts) -> list[str]:
    """Return the top modules that take seconds to import, and that are so imported as seldom as can be."""
    return [*facts.frameworks, *_FRONTS_OF_A_FRAMEWORK]


def frameworks_in_use(comparison: Comparison, code: SideCode) -> list[str]:
    """Return the old side's first framework, and the others that this code imports."""
    present = [name for name in comparison.session.facts.frameworks if name in comparison.old.versions]
    # TensorFlow 2.12 brings a JAX that cannot be imported, and that nobody uses.
    imported = [name for name in present[1:] if code.source.contains(rf"(import|from) {name}\b")]
    return [*present[:1], *imported]
